"""A digest of all that a node run can read. Two runs with the same digest would be given the same things.

What it reads of other nodes is told from the text of its parameters. Where that is unclear, it reads them all.
"""

import hashlib
import re
from typing import NamedTuple

from engine.history.agenda import PendingRun, Source
from engine.history.lineage import ItemAddress, Lineage, item_at
from engine.history.state import Execution
from engine.model.values import Item, Json, dump_json
from engine.model.workflow import Node, Workflow

_REFERENCE = re.compile(
    r"""\$(?:\s*\(|node\b\s*\[?|items\s*\(|getPairedItem|evaluateExpression)
        (?:\s*(?P<quote>\\?["'`])(?P<quoted>[^"'`\\]*)(?P=quote)\s*[]),] | \.(?P<bare>\w+))?
        (?P<item>\.item\b)?""",
    re.VERBOSE,
)
_FOLLOWS_LINEAGE = re.compile(r"\bitem\b|itemMatching|[pP]airedItem")
_READS_PARAMETERS = re.compile(r"\.param(?:s|eter)\b")
_READS_SOURCE = re.compile(r"\$prevNode|\$input\.(?:context|params)")
_READS_RESUME_URL = re.compile(r"resume(?:Form|Webhook)?Url")


class _Reads(NamedTuple):
    whole: list[str]  # nodes of which it may read anything
    origins: list[str]  # nodes of which it reads the item that an input item was made from
    parameters: bool  # of the nodes that it reads whole
    source: bool
    resume_url: bool


class Dependencies:
    """Follows one execution as it grows."""

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._lineage = Lineage()
        self._reads: dict[str, _Reads] = {}
        self._so_far: dict[str, tuple[int, str]] = {}  # how many of a node's runs are digested, and their digest

    def digest(self, pending: PendingRun) -> str:
        execution, workflow = self._execution, self._execution.workflow
        if pending.node not in self._reads:
            self._reads[pending.node] = _reads_of(workflow.nodes[pending.node], workflow)
        reads, have_run = self._reads[pending.node], execution.runs_by_node
        whole = [*reads.whole, *(source.node for source in pending.sources if source and reads.source)]
        return _digest(
            workflow.settings.timezone,
            [[_content(item) for item in execution.items_at(source)] for source in pending.sources],
            {name: self._all_of(name) for name in whole if name in have_run},
            {name: self._origins_in(name, pending.sources[0]) for name in reads.origins if name in have_run},
            reads.parameters and [getattr(workflow.nodes.get(name), "parameters", None) for name in whole],
            reads.source and pending.sources,
            reads.resume_url and execution.id,
        )

    def _all_of(self, name: str) -> str:
        runs = self._execution.runs_by_node[name]
        count, digest = self._so_far.get(name, (0, ""))
        for run in runs[count:]:
            digest = _digest(digest, run.note, [[_content(item) for item in items] for items in run.outputs])
        self._so_far[name] = len(runs), digest
        return digest

    def _origins_in(self, name: str, source: Source | None) -> Json:
        execution = self._execution
        if source is None or source.output < 0:
            return None
        starts = (ItemAddress(*source, index) for index in range(len(execution.items_at(source))))
        origins = [sorted(self._lineage.origins(execution, start, name)) for start in starts]
        # Many items may share one large origin.
        digests = {place: _digest(_content(item_at(execution, place))) for place in set().union(*origins)}
        return [[digests[place] for place in places] for places in origins]


def _reads_of(node: Node, workflow: Workflow) -> _Reads:
    text = dump_json(node.parameters)
    whole, origins = set[str](), set[str]()
    for reference in _REFERENCE.finditer(text):
        name = reference["quoted"] or reference["bare"]
        if name not in workflow.nodes:
            whole |= workflow.nodes.keys()
        else:
            (origins if reference["item"] else whole).add(name)
    if _FOLLOWS_LINEAGE.search(text):
        origins |= whole
    also = (bool(each.search(text)) for each in (_READS_PARAMETERS, _READS_SOURCE, _READS_RESUME_URL))
    return _Reads(sorted(whole), sorted(origins), *also)


def _content(item: Item) -> Json:
    return item["json"], item.get("binary")


def _digest(*values: Json) -> str:
    return hashlib.sha256(dump_json(values).encode()).hexdigest()
