"""Publishes a worker's functions, each as a workflow of the same name: its triggers, and one node that runs it."""

import json
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from app.platform.errors import Conflict
from app.platform.fields import Input, doc, matching
from app.services.workflows.editing import Editor
from app.services.workflows.files import WorkflowFile, prefixing_errors
from app.services.workflows.importing import import_into
from app.services.workflows.listing import WORKFLOW_ID
from engine.model.parsing import parse_workflow
from engine.model.values import Json, dump_json
from engine.nodes.remote.function import FunctionBody, function_in
from engine.nodes.triggers.error import ErrorTrigger
from engine.nodes.triggers.execute_workflow import ExecuteWorkflowTrigger
from engine.nodes.triggers.interval import IntervalTrigger
from engine.nodes.triggers.manual import ManualTrigger
from engine.nodes.triggers.schedule import ScheduleTrigger
from engine.nodes.triggers.webhook import Webhook

_ON_WEBHOOK = "On webhook"


class FunctionSpec(Input):
    name: Annotated[str, matching(WORKFLOW_ID, "1 to 64 letters, digits, _ or -"), doc("It is also its workflow's id.")]
    description: Annotated[str, doc("What it does.")] = ""
    input_schema: Annotated[dict[str, Any], doc("The JSON Schema of its input.")]
    output_schema: Annotated[dict[str, Any], doc("The JSON Schema of its result.")]
    webhook: Annotated[str | None, doc("The path of a webhook that starts it by POST.")] = None
    webhook_credential: Annotated[str | None, doc("An `httpHeaderAuth` credential that callers must match.")] = None
    webhook_signature: Annotated[dict[str, str] | None, doc("As in a workflow's `settings.onceward`.")] = None
    cron: Annotated[str | None, doc("A cron expression on which it starts.")] = None
    interval_seconds: Annotated[float | None, doc("It starts every so many whole seconds.")] = None
    timezone: Annotated[str | None, doc("That of `cron`, if it is not the server's.")] = None
    overlap: Annotated[Literal["allow", "skip", "queue", "replace"] | None, doc("As in `settings.onceward`.")] = None
    concurrency: Annotated[int | None, doc("How many executions may be under way.")] = None
    concurrency_key_paths: Annotated[
        list[list[str]] | None,
        doc("Paths into the input. The limit holds for each value at the first one that has any."),
    ] = None
    rate_limit: Annotated[dict[str, float] | None, doc("As in `settings.onceward`.")] = None
    priority: Annotated[int | None, doc("From -10 to 10.")] = None
    timeout_seconds: Annotated[float | None, Field(gt=0), doc("For a whole execution.")] = None
    error_workflow: Annotated[str | None, doc("The id of the workflow that is told of a failure.")] = None
    handles_errors: Annotated[bool, doc("Whether it can be another's error workflow.")] = False


class FunctionSpecs(Input):
    functions: Annotated[list[FunctionSpec], Field(max_length=1000), doc("All are published, or none.")]


class PublishedFunction(TypedDict):
    name: Annotated[str, doc("Its name.")]
    change: Annotated[Literal["created", "updated", "unchanged"], doc("An unchanged function gets no new version.")]


async def publish_functions(editor: Editor, specs: Sequence[FunctionSpec]) -> list[PublishedFunction]:
    files = sorted(map(_file_of, specs), key=lambda file: file.id)
    async with editor.edit() as edit:
        for file in files:
            stored = await edit.find(file.id)
            if stored and not function_in(parse_workflow(json.loads(stored["draft"]))):
                raise Conflict(
                    f'{file.where}: the workflow "{stored["name"]}" has that id; give the function another name'
                )
        imported = await import_into(edit, files, publish=True, replace=True)
    return [{"name": each.file.id, "change": each.change} for each in imported]


def _file_of(spec: FunctionSpec) -> WorkflowFile:
    described = {"description": spec.description, "inputSchema": spec.input_schema, "outputSchema": spec.output_schema}
    body = _node(spec.name, FunctionBody.TYPE, 1, function=spec.name, **described) | {"position": [260, 0]}
    triggers = [trigger | {"position": [0, 140 * row]} for row, trigger in enumerate(_triggers_of(spec))]
    document = {
        "id": spec.name,
        "name": spec.name,
        "nodes": [*triggers, body],
        "connections": {
            each["name"]: {"main": [[{"node": spec.name, "type": "main", "index": 0}]]} for each in triggers
        },
        "settings": _settings_of(spec),
    }
    with prefixing_errors(where := f'the function "{spec.name}"'):
        return WorkflowFile(where, document, parse_workflow(document, workflow_id=spec.name))


def _triggers_of(spec: FunctionSpec) -> Iterator[dict[str, Json]]:
    """Their names have a space, so none can be the function's."""
    if spec.webhook is not None:
        # From version 2 on, this mode would ask for a Respond to Webhook node. The function's own node answers.
        webhook = _node(
            _ON_WEBHOOK, Webhook.TYPE, 1.1, path=spec.webhook, httpMethod="POST", responseMode="responseNode"
        )
        if spec.webhook_credential:
            webhook["parameters"]["authentication"] = "headerAuth"
            webhook["credentials"] = {"httpHeaderAuth": {"name": spec.webhook_credential}}
        yield webhook
    if spec.cron is not None:
        rule = {"interval": [{"field": "cronExpression", "expression": spec.cron}]}
        yield _node("On cron", ScheduleTrigger.TYPE, 1.2, rule=rule)
    if spec.interval_seconds is not None:
        yield _node("On interval", IntervalTrigger.TYPE, 1, seconds=spec.interval_seconds)
    if spec.handles_errors:
        yield _node("On failure", ErrorTrigger.TYPE, 1)
    yield _node("On start", ManualTrigger.TYPE, 1)
    yield _node("On call", ExecuteWorkflowTrigger.TYPE, 1.1, inputSource="passthrough")


def _settings_of(spec: FunctionSpec) -> dict[str, Json]:
    concurrency: Json = spec.concurrency
    if spec.concurrency_key_paths:
        concurrency = {
            "limit": spec.concurrency or 1,
            "key": _key_expression(spec.concurrency_key_paths, spec.webhook is not None),
        }
    own = _given(
        overlap=spec.overlap,
        concurrency=concurrency,
        rateLimit=spec.rate_limit,
        priority=spec.priority,
        webhookSignature=spec.webhook_signature,
    )
    return _given(
        executionOrder="v1",
        timezone=spec.timezone,
        executionTimeout=spec.timeout_seconds,
        errorWorkflow=spec.error_workflow,
        onceward=own,
    )


def _key_expression(paths: list[list[str]], has_webhook: bool) -> str:
    given = '($json["$value"] ?? $json)'
    if has_webhook:
        given = f'($prevNode.name === "{_ON_WEBHOOK}" ? $json.body : {given})'
    places = (given + "".join(f"?.[{dump_json(name)}]" for name in path) for path in paths)
    return f"={{{{ {' ?? '.join(places)} }}}}"


def _node(name: str, type_: str, version: float, /, **parameters: Json) -> dict[str, Json]:
    return {"name": name, "type": type_, "typeVersion": version, "parameters": parameters}


def _given(**values: Json) -> dict[str, Json]:
    return {name: value for name, value in values.items() if value is not None}
