"""In a manual execution (a *trial*), pinned data or an earlier execution's output may take the place of a node run."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.history import events
from engine.history.agenda import PendingRun
from engine.history.dependencies import Dependencies
from engine.history.seeding import copies_of_runs
from engine.history.state import Execution
from engine.model.values import Item, Outputs, Pairing
from engine.model.workflow import Workflow


class Substitute(NamedTuple):
    outputs: Outputs
    given: events.Given


class Substitutes:
    def __init__(self, execution: Execution, trial: events.Trial) -> None:
        self._execution = execution
        self._trial = trial
        self._dependencies = Dependencies(execution)

    def find(self, pending: PendingRun) -> Substitute | None:
        """None if the node has to run."""
        execution = self._execution
        if (pinned := self._trial["pinned"].get(pending.node)) is not None:
            items = _paired(pinned, len(execution.items_at(pending.sources[0])))
            return Substitute([items], "pinned")
        number = len(execution.runs_by_node.get(pending.node, ()))
        spare = self._trial["spares"].get(pending.node, {}).get(str(number))
        if spare and spare["digest"] == self._dependencies.digest(pending):
            return Substitute(spare["outputs"], "reused")
        return None


def reusable_runs(earlier: Execution, workflow: Workflow) -> dict[str, dict[str, events.ReusableRun]]:
    """The runs that may replace those of `workflow`. Whether one does is known only when its turn comes."""
    spares: dict[str, dict[str, events.ReusableRun]] = {}
    for node, number, spare in _repeatable_runs(earlier):
        if node in workflow.nodes and workflow.nodes[node].behaviour == earlier.workflow.nodes[node].behaviour:
            spares.setdefault(node, {})[str(number)] = spare
    return spares


def _repeatable_runs(earlier: Execution) -> Iterator[tuple[str, int, events.ReusableRun]]:
    """Not what failed or was pinned, nor a run that left a note for the next, as those of Loop Over Items do."""
    pinned = earlier.created.trial["pinned"] if earlier.created.trial else {}
    so_far = Execution.begin(earlier.id, earlier.workflow, earlier.created)
    dependencies = Dependencies(so_far)
    for run, copy in zip(earlier.runs[1:], copies_of_runs(earlier), strict=True):
        if run.node in earlier.workflow.nodes and not (run.error or run.tolerated or run.note or run.node in pinned):
            digest = dependencies.digest(PendingRun(run.node, run.sources))
            yield run.node, len(so_far.runs_by_node.get(run.node, ())), {"digest": digest, "outputs": run.outputs}
        so_far.apply(copy)


def _paired(items: list[Item], input_count: int) -> list[Item]:
    """One by one if the counts agree, and else each with the whole input."""
    whole: list[Pairing] = [{"item": index} for index in sorted({0, input_count - 1})]
    return [
        {**item, "pairedItem": {"item": index} if len(items) == input_count else whole}
        for index, item in enumerate(items)
    ]
