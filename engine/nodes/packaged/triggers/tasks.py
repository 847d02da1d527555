"""Has the host do something for a trigger. No execution exists yet, so nothing of it is recorded."""

from engine.context.triggers.context import TriggerContext
from engine.hosting.gateway import Gateway
from engine.hosting.start import workflow_for_host
from engine.hosting.tasks import perform
from engine.hosting.values import expressions_of, outcomes_of, until_supplied
from engine.model.errors import NodeError
from engine.model.values import MAX_NESTING, Json, is_too_deep
from engine.packages.catalog import MissingPackage, installed, package_of

NO_STATIC_DATA: Json = {"node": {}, "global": {}}


async def perform_for(
    context: TriggerContext, gateway: Gateway, start: dict[str, Json], static_data: Json, **overrides: str
) -> Json:
    """`overrides` replace fields of the node, as the package sees it."""
    if (package := package_of(context.node.type)) not in installed().packages:  # it has been removed meanwhile
        raise MissingPackage(f'the node type "{context.node.type}" is not supported', package)
    workflow = workflow_for_host(context.workflow, context.timezone, [context.node])
    (node,) = workflow["nodes"]
    node |= overrides
    values = {each: await outcomes_of(context, each, 1) for each in expressions_of([context.node])}
    about = {"workflow": {**workflow, "staticData": static_data}, "node": node["name"], "publicUrl": context.public_url}

    async def supply(missing: Json) -> None:
        values[missing["expression"]] = await outcomes_of(context, missing["expression"], 1)

    result = await until_supplied(lambda: perform(context, gateway, {**about, "values": values, **start}), supply)
    if is_too_deep(result):
        raise NodeError(f"the node's output is nested more than {MAX_NESTING} levels deep")
    return result
