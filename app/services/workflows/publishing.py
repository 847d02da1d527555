"""What the transaction that publishes or unpublishes a workflow does for its hooks, listeners and polls."""

from collections.abc import Sequence

from app.services.static_data import Stored
from app.services.trigger_tasks import (
    HOOKS_CHANGED,
    HOOKS_SCOPE,
    listener_prefix,
    new_listener_task,
    new_task,
    poll_scope,
    prefix_of,
)
from engine.context.triggers.polling import PollTrigger
from engine.model.workflow import Node, Workflow
from engine.nodes.registry import nodes_of_kind
from scheduler.clock import database_time
from scheduler.log import Transaction
from scheduler.schedules import Changes
from scheduler.schedules.timetable import to_millisecond
from scheduler.writes import DONE, READY, Entry, Write


async def reconcile_hooks(transaction: Transaction, workflow_id: str, has_hooks: bool) -> None:
    """Tells the workflow's task for hooks that there is something to do, or opens one."""
    prefix, changed, writes = prefix_of(workflow_id, "hooks"), Entry(HOOKS_CHANGED, progress=True), []
    tasks = await transaction.session.fetch("triggers.lock_tasks", prefix)
    for stream, state in tasks:
        writes.append(
            Write(stream, [changed], READY, needs_task=True) if state == "dead" else Write.signal(stream, changed)
        )
    if not tasks and (has_hooks or (await Stored.read(transaction.session, workflow_id, HOOKS_SCOPE)).value):
        writes.append(new_task(workflow_id, prefix, changed))
    if writes:
        await transaction.append(*writes)


async def reconcile_listeners(transaction: Transaction, workflow_id: str, nodes: Sequence[Node]) -> None:
    """Gives each of the nodes a task, and ends the workflow's others. One whose node is unchanged stays."""
    wanted = {listener_prefix(workflow_id, node): node for node in nodes}
    writes = []
    for stream, state in await transaction.session.fetch("triggers.lock_tasks", prefix_of(workflow_id, "listener")):
        if state == "dead" or not wanted.pop(stream[: stream.rindex(":") + 1], None):
            writes.append(Write(stream, [Entry("listener.closed")], DONE, needs_task=True))
            transaction.wakeups.add(stream)
    writes += (new_listener_task(workflow_id, node) for node in wanted.values())
    if writes:
        await transaction.append(*writes)


async def poll_at_once(transaction: Transaction, workflow: Workflow) -> None:
    """Polls right away. The first poll marks what is old, so items that arrived before a later one would be lost."""
    if triggers := {node.key: trigger for node, trigger in nodes_of_kind(workflow, PollTrigger)}:
        changes = Changes(transaction, await database_time(transaction.session))
        one_for_each = {each.owner: each for each in await changes.lock("schedules.lock_owned", workflow.id)}
        for key, trigger in triggers.items():
            stored = await Stored.read(transaction.session, workflow.id, poll_scope(key))
            if not stored.value and (state := trigger.first_state(changes.now.timestamp())):
                await transaction.append(stored.replacement(state, f"workflow:{workflow.id}"))
            changes.start_extra_runs(one_for_each[key], [to_millisecond(changes.now)], "manual")
        await changes.save()
