"""Send Message and Wait for Message."""

from collections.abc import Iterable

from engine.context.itemwise import for_each_item
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.context.wait_limits import UNIT_SECONDS, Amount, seconds_of
from engine.history.events import StepStarted
from engine.model.errors import NodeError
from engine.model.messages import Mailbox, Message
from engine.model.parameters import Anything, Choice, Parameters, Text, is_expression
from engine.model.values import Item, Outputs, paired
from engine.model.workflow import Node, Workflow
from engine.nodes.remote.items import item_of, value_of


class _Address(Parameters):
    name = Text("The message's name, such as `shipped`.", required=True)
    key = Anything("Text or a number that tells messages of one name apart, such as an order's id.", "")


class SendParameters(_Address):
    data = Anything("What the message carries. Without it, the item's JSON.").optional()


class SendMessage(NodeType[SendParameters]):
    """Sends one message for each item, exactly once, and passes the items on."""

    TYPE = "onceward.sendMessage"
    TITLE = "Send Message"
    VERSIONS = versions(SendParameters, 1)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        Mailbox.of(self.parameters(node).name, self.parameters(node).key)
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        resolved, sent, output = await self.resolve(context), context.steps.records, list[Item]()
        for index, item in enumerate(context.items):
            try:
                if str(index) not in sent:
                    given = resolved[index]
                    data = value_of([item]) if given.data is None else given.data
                    await context.steps.send(str(index), Message.of(given.name, given.key, data))
                output.append(paired(item, index))
            except NodeError as error:
                output += context.fail_item(index, error)
        return [output]


class WaitParameters(_Address):
    timeout = Amount("After how many units it gives up. Without it, it waits for ever.", 0).optional()
    unit = Choice("The unit of `timeout`.", *UNIT_SECONDS)


class WaitForMessage(NodeType[WaitParameters]):
    """Takes one message for each item, and gives its data. An item whose time runs out goes to the second output."""

    TYPE = "onceward.waitForMessage"
    TITLE = "Wait for Message"
    VERSIONS = versions(WaitParameters, 1)
    OUTPUTS = ("received", "timeout")

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        Mailbox.of(self.parameters(node).name, self.parameters(node).key)
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        resolved, steps, now = await self.resolve(context), context.steps, context.now()
        wanted: dict[int, tuple[Mailbox, float | None]] = {}

        def read(index: int, _: Item) -> list[Item]:
            given = resolved[index]
            if given.timeout is None and is_expression(context.node.parameters.get("timeout")):
                raise NodeError('the expression of "timeout" gives no value')
            until = None if given.timeout is None else now + seconds_of(given.timeout, given.unit)
            wanted[index] = Mailbox.of(given.name, given.key), until
            return []

        (failed,) = await for_each_item(context, read)  # so a bad item fails before any message is taken
        ended = steps.records
        await _wait_for(
            context,
            [
                steps.start(str(index), mailbox.name, "receive", until, mailbox.digest)
                for index, (mailbox, until) in wanted.items()
                if str(index) not in ended
            ],
        )
        ended, received, timed_out = steps.records, [], []
        for index in wanted:
            if "result" in (outcome := ended[str(index)]["outcome"]):
                received.append(paired(item_of(outcome["result"]), index))
            else:
                timed_out.append(paired(context.items[index], index))
        return [[*received, *failed], timed_out]


async def _wait_for(context: NodeContext, waiting: list[StepStarted]) -> None:
    steps = context.steps
    while True:
        now = context.now()
        taken = {finished.key async for finished in steps.take_messages(waiting, now)}
        for started in waiting:
            if started.key not in taken and started.until is not None and started.until <= now:
                steps.time_out(started)
        if not (waiting := [each for each in waiting if not steps.is_finished(each.key)]):
            return
        await steps.rest(min((each.until for each in waiting if each.until is not None), default=None), "wait")


NODE_TYPES = [SendMessage(), WaitForMessage()]
