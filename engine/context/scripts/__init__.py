"""Work that a node hands to the JavaScript sandbox: regular expressions, which could hang Python, and Luxon.

A script is a `.js` file that holds one function. It runs inside an expression, which `}}` would end, so it never has
two closing braces in a row. The scripts that several nodes share are here, and the others are beside their node.
"""

import functools
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from engine.context.node_context import NodeContext
from engine.model.errors import NodeError
from engine.model.values import Json

# Keeps each round trip far below the time limit of an expression.
_CALLS_PER_BATCH = 500

_Result = TypeVar("_Result")


class Call:
    def __init__(self, arguments: list[Json]) -> None:
        self.arguments = arguments
        self.answer: dict[str, Json] = {}

    def result(self) -> Json:
        """Raises what the function threw."""
        if "error" in self.answer:
            raise NodeError(self.answer["error"])
        return self.answer.get("value")


class Scripts:
    """Collects the calls for all items, so that they cross to the sandbox together."""

    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._pending: defaultdict[str, list[Call]] = defaultdict(list)

    def call(self, function: str, *arguments: Json) -> Call:
        """Plans a call of the function with this source. Its result is there after `run`."""
        call = Call(list(arguments))
        self._pending[function].append(call)
        return call

    async def run(self) -> None:
        while self._pending:
            function, calls = self._pending.popitem()
            for start in range(0, len(calls), _CALLS_PER_BATCH):
                batch = calls[start : start + _CALLS_PER_BATCH]
                variables = {"$calls": [call.arguments for call in batch]}
                answers = await self._context.resolve(_template(function), [0], variables=variables)
                for call, answer in zip(batch, answers[0], strict=True):
                    call.answer = answer


@functools.cache
def script(name: str, *helpers: str, beside: str = __file__) -> str:
    """The source of the function in `name`.js, which is in the directory of the file `beside`.

    Helpers are files of this package. The function can call the first by its name, that one the second, and so on.
    """
    source = Path(beside).with_name(f"{name}.js").read_text("utf-8").rstrip(";\n")
    return f"(({helpers[0]}) => ({source}))({script(*helpers)})" if helpers else source


def deferred(plan: Callable[..., Callable[[], _Result]], *arguments: Json) -> Callable[[], _Result]:
    """Calls `plan`, which returns a function that reads its results. An error in `plan` is raised by that function."""
    try:
        return plan(*arguments)
    except NodeError as error:
        failure = error

    def fail() -> _Result:
        raise failure

    return fail


@functools.lru_cache(maxsize=64)
def _template(function: str) -> str:
    attempt = f"try {{ return {{ value: ({function})(...call) }}; }} catch (e) {{ return {{ error: e.message }}; }}"
    return "={{ $calls.map((call) => { " + attempt + " }) }}"
