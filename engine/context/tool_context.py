"""What a node may use while it runs as a tool. All that it does is logged under the run of the node that asked."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TypeVar, Unpack

from engine.context.node_context import NodeContext
from engine.expressions import EvaluationOptions, Resolved, Scope
from engine.history import events
from engine.history.calls import HTTP
from engine.history.state import NodeRun
from engine.model.errors import NodeError
from engine.model.values import Item, Json
from engine.model.workflow import Node

_Value = TypeVar("_Value")


class ToolContext(NodeContext):
    """Its one input item is that for which it was asked. Its keys begin with that of the tool's step."""

    def __init__(self, parent: NodeContext, node: Node, key: str, number: int, arguments: Json, item: int) -> None:
        super().__init__(
            parent._execution, parent._pending, parent._effects, parent._runtime, parent._memo, parent._type_of
        )
        self.node, self.arguments, self.tool_key = node, arguments, key
        self.item_index: int = parent.item_index if isinstance(parent, ToolContext) else item
        self.items = self.items[self.item_index : self.item_index + 1]
        self.sources, self.labels, self._static_data = self.sources[:1], parent.labels, parent._static_data
        self.with_outputs = parent.with_outputs
        self._slot_prefix = f"{key}/"  # the same in every try, and so is an idempotency key
        self._key_prefix = f"{key}/" if number == 1 else f"{key}~{number}/"

    @property
    def earlier_runs(self) -> Sequence[NodeRun]:
        return ()

    async def resolve(
        self, template: Json, indexes: Sequence[int] | None = None, **options: Unpack[EvaluationOptions]
    ) -> Resolved:
        return await super().resolve(template, [self.item_index] * (1 if indexes is None else len(indexes)), **options)

    def _scope(self) -> Scope:
        scope = super()._scope()
        scope.tool_arguments = self.arguments
        return scope

    def will_retry(self, error: NodeError) -> bool:
        return False

    @property
    def has_written(self) -> bool:
        return any(map(_has_written, self.own_calls.values())) or any(_under(self._key_prefix, self.attempt.children))

    @property
    def own_calls(self) -> Mapping[str, events.SentCall]:
        found = _under(self._key_prefix, self.attempt.calls)
        return {key: self._as_own(sent) for key, sent in found.items()}

    @property
    def own_results(self) -> Mapping[str, Json]:
        return _under(self._key_prefix, self.attempt.results)

    @property
    def earlier_calls(self) -> Mapping[str, Sequence[events.SentCall]]:
        return _under(self._slot_prefix, super().earlier_calls)

    def _as_own(self, sent: events.SentCall) -> events.SentCall:
        return {**sent, "slot": sent["slot"].removeprefix(self._slot_prefix)} if "slot" in sent else sent

    async def await_resume(self, method: str, suffix: str, until: float | None, form: Json = None) -> Item | None:
        raise NodeError("a tool cannot wait for a call; use a workflow as the tool, and wait in that")

    @property
    def caller_takes_a_stream(self) -> bool:
        return False

    @cached_property
    def changed(self) -> asyncio.Event:
        """Its own, since the node that asked clears the execution's."""
        return asyncio.Event()


def _has_written(sent: events.SentCall) -> bool:
    """In another protocol than HTTP, any call that succeeded may have."""
    result = sent.get("result", {"error": "none yet"})
    return "error" not in result and ("status" not in result or HTTP.outcome(sent["request"], result) == "written")


def _under(prefix: str, by_key: Mapping[str, _Value]) -> dict[str, _Value]:
    return {key.removeprefix(prefix): value for key, value in by_key.items() if key.startswith(prefix)}
