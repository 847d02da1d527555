"""An execution that begins with node runs of an earlier one."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from engine.history import events
from engine.history.calls import only_reads
from engine.history.state import Execution
from engine.model.responses import respond_failed
from engine.model.workflow import Workflow


def before_failure(history: Sequence[events.Event]) -> list[events.Event]:
    """The events up to where the failed or interrupted node was next."""
    stops = (events.NodeFailed, events.TimedOut, events.ExecutionFinished)
    before = list(takewhile(lambda event: not isinstance(event, stops), history))
    if history[len(before) :] == [events.ExecutionFinished("error")]:  # by a last node that was set to go on
        while not isinstance(before.pop(), events.NodeFinished):
            pass
    failed = respond_failed()  # is no answer that a retry must stand by
    return [each for each in before if not (isinstance(each, events.ResponseSent) and each.response == failed)]


def before_run(history: Sequence[events.Event], node: str, run: int) -> list[events.Event] | None:
    """The events up to where that run of the node was next, if it ever was. None if the run is a copy."""
    endings = (events.NodeFinished, events.NodeFailed, events.NodeReused)
    places = [place for place, event in enumerate(history) if isinstance(event, endings) and event.node == node]
    if run >= len(places):
        return before_failure(history)
    return None if isinstance(history[places[run]], events.NodeReused) else list(history[: places[run]])


def has_effects(history: Sequence[events.Event]) -> bool:
    """Whether these events may have changed something outside, which running them again would change again."""
    changes = (
        events.StepFinished,
        events.ChildStarted,
        events.StaticDataSaved,
        events.StaticDataUpdated,
        events.MemoryChanged,
        events.ResumeTaken,
    )
    return any(
        isinstance(event, changes) or (isinstance(event, events.CallStarted) and not only_reads(event.request))
        for event in history
    )


def has_next_node(earlier: Execution, workflow: Workflow) -> bool:
    return earlier.agenda.next is None or earlier.agenda.next.node in workflow.nodes


def seed_for_retry(earlier: Execution, workflow: Workflow, options: events.RetryOptions | None) -> list[events.Event]:
    """Also holds what the next node has already done outside, unless `workflow` has another type of node there."""
    pending, tries = earlier.agenda.next, earlier.tries_so_far()
    if pending and workflow.nodes[pending.node].type != earlier.workflow.nodes[pending.node].type:
        tries = None
    if tries and options and options.get("new_keys"):
        calls = tries["calls"].items()
        tries = {**tries, "calls": {slot: [*sent[:-1], {**sent[-1], "released": True}] for slot, sent in calls}}
    return _seed(earlier, events.ExecutionSeeded(earlier.agenda.dump(), earlier=tries, options=options or None))


def seed_for_fork(earlier: Execution, node: str, step: str | None = None) -> list[events.Event]:
    """`step` is the name or the key of one of that node's. The steps that had ended before it keep their results."""
    kept: events.Earlier | None = None
    if step is not None:
        before = takewhile(lambda record: not is_step(record, step), earlier.steps_so_far().values())
        kept = {"calls": {}, "children": {}, "steps": {each["key"]: each for each in before if "outcome" in each}}
    return _seed(earlier, events.ExecutionSeeded(earlier.agenda.dump(), forked_at=node, earlier=kept))


def is_step(record: events.StepRecord, name_or_key: str) -> bool:
    """A step's later tries have its key, and then a slash."""
    return record["name"] == name_or_key or record["key"].partition("/")[0] == name_or_key.partition("/")[0]


def copies_of_runs(earlier: Execution) -> Iterator[events.NodeReused]:
    for run in earlier.runs[1:]:
        yield events.NodeReused(
            run.node, run.sources, run.started_at, run.seconds, run.outputs, run.size, run.note, run.tolerated
        )


def _seed(earlier: Execution, seeded: events.ExecutionSeeded) -> list[events.Event]:
    """After a copy of its first event, these bring a new execution to where `earlier` stands, on any version.

    The agenda is copied and not worked out again, so that no change to the graph can run a finished node twice.
    """
    labeled = [events.ExecutionLabeled(earlier.labels)] if earlier.labels else []
    return [*copies_of_runs(earlier), *labeled, seeded]
