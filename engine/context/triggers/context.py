"""What a trigger may use before any execution exists: credentials, HTTP and expressions."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Unpack

from engine.context.runtime import Runtime
from engine.context.workers import Channel
from engine.expressions import EvaluationOptions, Memo, Resolved, Scope
from engine.history.agenda import PendingRun, Source
from engine.history.events import ExecutionCreated
from engine.history.state import Execution
from engine.model.credentials import Credential, Reference, reference_of
from engine.model.values import Item, Json
from engine.model.workflow import Node, Workflow


class TriggerContext:
    def __init__(self, workflow: Workflow, node: Node, runtime: Runtime, values: Sequence[Json] = ({},)) -> None:
        self._items: list[Item] = [{"json": value} for value in values]
        self._runtime = runtime
        self.workflow = workflow
        self.node = node
        self.timezone = workflow.timezone(runtime.timezone)
        self.public_url = runtime.public_url
        self.limits = runtime.limits
        self.http = runtime.http
        self.cursor: dict[str, Json] = {}  # a listener's, as it was last emitted

    def now(self) -> float:
        return self._runtime.clock.now()

    async def credential(self, type_name: str, types: Sequence[str] = ()) -> Credential:
        """The credential that the node names under `type_name`. It is of that type, or of one of `types` if given."""
        return await self.find_credential(reference_of(self.node, type_name), types or [type_name])

    async def find_credential(self, reference: Reference, types: Sequence[str]) -> Credential:
        return await self._runtime.credentials.find(reference, types)

    async def open_host(self, on_change: Callable[[], None]) -> Channel:
        """To a process that runs packages' code."""
        return await self._runtime.hosts.open(self.workflow.id, self.node.key, on_change)

    def connection(self) -> AbstractAsyncContextManager[None]:
        """Waits until the workflow may open a connection. The host holds it for as long as the trigger works."""
        return self.http.connection(str(self.workflow.id))

    def given(self, values: Sequence[Json]) -> "TriggerContext":
        """A context whose expressions see each of `values` as an item's `$json`."""
        return TriggerContext(self.workflow, self.node, self._runtime, values)

    async def resolve(
        self, template: Json, indexes: Sequence[int] | None = None, **options: Unpack[EvaluationOptions]
    ) -> Resolved:
        """Evaluates the expressions in `template` for each item, or for those at `indexes`."""
        workflow, name, runtime, now = self.workflow, self.node.name, self._runtime, self._runtime.clock.now()
        created = ExecutionCreated(workflow.id, workflow.version_id, "trigger", name, [self._items], now, secret="")
        execution, pending = Execution.begin("", workflow, created), PendingRun(name, (Source(name, 0, 0),))
        scope = Scope(execution, pending, self.timezone, now, Memo(), runtime.public_url)
        return await runtime.evaluator.resolve(
            template, scope, range(len(self._items)) if indexes is None else indexes, **options
        )

    async def resolve_once(self, template: Json, **options: Unpack[EvaluationOptions]) -> Json:
        return (await self.resolve(template, [0], **options))[0]


def short_digest(*values: Json) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def fingerprint_of(node: Node) -> str:
    """The same for as long as the node does the same, wherever it is moved on the canvas."""
    return short_digest(node.key, node.type, node.type_version, node.parameters, node.credentials, node.webhook_id)
