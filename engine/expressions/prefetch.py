"""Guesses from an expression's text what it will read, so that this can go along with the request.

A question holds up the sandbox for a whole turn of a busy event loop, so the common ones are answered before they are
asked. A wrong guess costs only time. Large outputs are left to be asked for, because the sandbox then keeps them.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from engine.expressions.template import Parts
from engine.expressions.variables import Variables, without_file_data
from engine.history.agenda import Source
from engine.model.values import Json

_NODE = re.compile(r"""\$(?:\(|node\[)(['"])(.+?)\1[)\]](\.item\b)?""")
_INPUT_ITEM = re.compile(r"\$(json|data|binary|thisItem|input\.item)\b")
_INPUT_LIST = re.compile(r"\$input\.(all|first|last)\b")
_SMALL_BYTES = 8000
_BYTES_PER_VALUE = 20


class _Reads(NamedTuple):
    input_item: bool
    input_list: bool
    nodes: frozenset[str]
    origins: frozenset[str]


def prefetch(strings: tuple[Parts, ...], variables: Variables, indexes: Sequence[int]) -> dict[str, Json]:
    """The input items at `indexes`, some questions with their answers, and whole outputs that are small."""
    reads, scope = _reads(strings), variables.scope
    questions: list[Json] = []
    sources: set[Source] = {scope.source} if reads.input_list and scope.source else set()
    for name in reads.nodes & scope.execution.workflow.nodes.keys():
        questions.append(["hasRun", name])
        if name in scope.execution.runs_by_node:
            questions.append(["output", name, None, -1])
            sources.add(scope.output_of(name))
            if name in reads.origins:
                questions.append(["origins", name, indexes])
    items, outputs = scope.items, {source: scope.items_of(source) for source in sources}
    return {
        "items": [
            [index, without_file_data(items[index])] for index in indexes if reads.input_item and index < len(items)
        ],
        "answers": [[question, variables.answer(question)] for question in questions],
        "outputs": [
            [source, [*map(without_file_data, output)]] for source, output in outputs.items() if _is_small(output)
        ],
    }


@functools.lru_cache(maxsize=1024)
def _reads(strings: tuple[Parts, ...]) -> _Reads:
    code = "\n".join(code for parts in strings for code in parts[1::2])
    nodes = _NODE.findall(code)
    return _Reads(
        input_item=bool(_INPUT_ITEM.search(code)),
        input_list=bool(_INPUT_LIST.search(code)),
        nodes=frozenset(name for _, name, _ in nodes),
        origins=frozenset(name for _, name, item in nodes if item),
    )


def _is_small(value: Json) -> bool:
    """Looks at no more of a large value than it must."""
    room = _SMALL_BYTES
    containers: list[Iterable[Json]] = [[value]]
    while containers:
        for each in containers.pop():
            if isinstance(each, str):
                room -= len(each)
            elif isinstance(each, dict | list):
                room -= _BYTES_PER_VALUE * len(each)
                containers.append(each.values() if isinstance(each, dict) else each)
            if room < 0:
                return False
    return True
