"""The operation "send and wait" of packaged nodes. The package sends the message; the pages and the wait are ours."""

from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.expressions.template import parse_template
from engine.inbound.forms.approvals import SEND_AND_WAIT, QuestionParameters, check_question, send_and_wait
from engine.model.errors import NodeError, Unsupported
from engine.model.values import Outputs
from engine.model.workflow import Node
from engine.nodes.packaged.running import NodeRun

_ANSWERED_IN_THE_CHAT = ("chatApproval", "captureResponder")  # Telegram's and Slack's, which call n8n's own server


def sends_and_waits(node: Node) -> bool:
    return node.parameters.get("operation") == SEND_AND_WAIT


def question_problems(node: Node) -> Iterator[NodeError]:
    parameters = QuestionParameters.as_written(node.parameters)
    for name in _ANSWERED_IN_THE_CHAT:
        if node.parameters.get(name) and parameters.json.get("responseType", "approval") == "approval":
            yield Unsupported(f'"{name}" is not supported; without it the message has links to approve with')
    check_question(parameters)


async def ask(context: NodeContext) -> Outputs:
    async def send(answer_url: str) -> Outputs | None:
        run = NodeRun(context, answer_url)
        outputs = await run.outputs()
        return None if run.asks_to_wait else outputs

    written = parse_template(QuestionParameters.as_written(context.node.parameters).json)
    return await send_and_wait(context, QuestionParameters((await context.resolve(written, [0]))[0]), send)
