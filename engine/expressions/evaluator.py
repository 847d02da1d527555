"""Evaluates templates: in Python where that is sure to give JavaScript's answer, and otherwise in the sandbox."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Self, TypedDict, Unpack

from engine.expressions import shortcut
from engine.expressions.inspection import Code, Inspection
from engine.expressions.prefetch import prefetch
from engine.expressions.scope import Scope
from engine.expressions.template import Filler, Parts, parse_template
from engine.expressions.variables import Variables
from engine.history.agenda import PendingRun
from engine.history.events import ExecutionCreated
from engine.history.state import Execution
from engine.model.budget import UNLIMITED, Budget
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.parsing import parse_workflow
from engine.model.values import MAX_NESTING, Json, is_too_deep
from engine.model.variables import VariablesUsed
from engine.sandbox import Limits, Pool

_BATCH = 500


class EvaluationOptions(TypedDict, total=False):
    keep_undefined: bool  # a whole value that is undefined is UNDEFINED instead of None
    keep_nan: bool  # a whole value that is NaN or infinite is that float instead of None
    splice_json: bool  # objects and arrays go into text as JSON; null, undefined and NaN by name
    variables: Mapping[str, Json]  # further names, such as `$response`


class DateText(str):
    """The ISO 8601 text of a Luxon or JavaScript date that was a parameter's whole value."""

    __slots__ = ()


class Resolved:
    """A template's value for each item asked for. Reading one whose expression failed raises its error."""

    def __init__(self, values: Sequence[Json | NodeError], has_undefined: bool = False) -> None:
        self._values = values
        self.has_undefined = has_undefined  # some expression gave that, for some item

    def __getitem__(self, position: int) -> Json:
        value = self._values[position]
        if isinstance(value, NodeError):
            raise value
        return value


async def _no_variables() -> Mapping[str, str]:
    return {}


class Evaluator:
    """Shared by all executions; an asynchronous context manager.

    `environment` is all that `$env` can read. `timezone` is that of JavaScript's `Date`; Luxon takes the workflow's.
    `stored_variables` looks up what `$vars` can read.
    """

    def __init__(
        self,
        *,
        environment: Mapping[str, str | None] | None = None,
        timezone: str = "UTC",
        limits: Limits | None = None,
        budget: Budget = UNLIMITED,
        stored_variables: Callable[[], Awaitable[Mapping[str, str]]] = _no_variables,
    ) -> None:
        self.stored_variables = stored_variables
        self._environment = environment or {}
        self._pool = Pool("expressions.js", limits or Limits(), {"TZ": timezone}, budget, keeps_one_idle=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    def variables(self, scope: Scope) -> Variables:
        return Variables(scope, self._environment)

    async def resolve(
        self, template: Json, scope: Scope, indexes: Sequence[int], **options: Unpack[EvaluationOptions]
    ) -> Resolved:
        """Gives plain JSON for each input item at `indexes`. Raises NodeError if a limit is reached."""
        strings, fill = parse_template(template)
        if not strings:
            return Resolved([fill(())] * len(indexes))
        splice_json = options.get("splice_json", False)
        has_undefined = False
        values: list[Json] = []
        for start in range(0, len(indexes), _BATCH):
            if start:
                await asyncio.sleep(0)  # the shortcut never waits, and other executions need their turn
            batch = indexes[start : start + _BATCH]
            columns = [shortcut.evaluate(parts, scope, batch, splice_json) for parts in strings]
            if None in columns:
                declined = tuple(parts for parts, column in zip(strings, columns, strict=True) if column is None)
                evaluated = zip(*await self._in_sandbox(declined, scope, batch, options), strict=True)
                columns = [list(next(evaluated)) if column is None else column for column in columns]
            for row in zip(*columns, strict=True):
                has_undefined = has_undefined or UNDEFINED in row
                values.append(_filled(fill, row, has_undefined and not options.get("keep_undefined")))
        return Resolved(values, has_undefined)

    async def resolve_alone(self, template: Json, variables: Mapping[str, Json]) -> Json:
        """Outside any workflow, so there are no items and no other nodes to read."""
        workflow = parse_workflow({"nodes": [{"name": "Alone", "type": "alone"}]})
        created = ExecutionCreated(workflow.id, workflow.version_id, "trigger", "Alone", [[]], 0, secret="")
        scope = Scope(Execution.begin("", workflow, created), PendingRun("Alone", ()), "UTC", 0)
        return (await self.resolve(template, scope, [0], variables=variables))[0]

    async def inspect(self, codes: Sequence[Code]) -> list[Inspection]:
        """Runs none of them. Raises NodeError if a limit is reached."""
        answers = await self._pool.run({"inspect": codes}, lambda _: None) if codes else []
        return [Inspection(**answer) for answer in answers]

    async def syntax_error(self, codes: Sequence[Code]) -> str | None:
        """The first one."""
        unsure = [code for code in codes if code.kind == "script" or not shortcut.reads(("", code.text, ""))]
        return next((each.error for each in await self.inspect(unsure) if each.error), None)

    async def _in_sandbox(
        self, strings: tuple[Parts, ...], scope: Scope, indexes: Sequence[int], options: EvaluationOptions
    ) -> list[list[Json]]:
        """A row for each item. The sandbox returns what it has done after a moment, so that others get their turn."""
        variables, workflow = self.variables(scope), scope.execution.workflow
        if (used := _variables_used(strings)) and not _are_recorded(used, scope.execution):
            variables.unrecorded = await self.stored_variables()
        request = {
            "realm": f"{workflow.id}/{workflow.version_id}",
            "strings": strings,
            "spliceJson": options.get("splice_json", False),
            "variables": dict(options.get("variables", {})),
            "facts": variables.facts(),
        }
        is_small = scope.execution.is_small_at(scope.source) and not (request["variables"] or scope.tool_arguments)
        rows: list[Json] = []
        size = len(indexes)
        while batch := list(indexes[len(rows) : len(rows) + size]):
            asked = {**request, "indexes": batch, **prefetch(strings, variables, batch)}
            done = await self._pool.run(asked, variables.answer, str(workflow.id), is_small=is_small)
            if not (done and isinstance(done, list)):
                raise NodeError("an expression broke the built-in objects that evaluating it needs")
            rows += done
            size = 2 * len(done)
        return [[_decoded(result, options) for result in row] for row in rows]


@functools.lru_cache(maxsize=1024)
def _variables_used(strings: tuple[Parts, ...]) -> VariablesUsed:
    return VariablesUsed.by_code("\n".join(code for parts in strings for code in parts[1::2]))


def _are_recorded(used: VariablesUsed, execution: Execution) -> bool:
    """Those of a trigger are not, since it has no execution yet, and nor are those that only a credential reads."""
    return execution.variables is not None and used.names <= execution.variables.keys()


def _decoded(result: Json, options: EvaluationOptions) -> Json:
    match result:
        case [dict() | list() as value] if is_too_deep(value):
            return NodeError(f"an expression's value is nested more than {MAX_NESTING} levels deep")
        case [value]:
            return value
        case {"error": message}:
            return NodeError(message)
        case {"date": text}:
            return DateText(text)
        case {"number": text}:
            return float(text) if options.get("keep_nan") else None
    return UNDEFINED


def _filled(fill: Filler, row: Sequence[Json], undefined_as_null: bool) -> Json | NodeError:
    for value in row:
        if isinstance(value, NodeError):
            return value
    if undefined_as_null:
        row = [None if value is UNDEFINED else value for value in row]
    return fill(row)
