"""Hooks at third parties. A workflow has at most one task for them, which is what keeps their changes in order.

The task makes the third parties agree with the version that is published, whatever came in between. A hook is noted
in static data before it is asked for, and stays there until it is known to be gone.
"""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

from app.platform.errors import NotFound, Refusal
from app.services.credentials.editing import CredentialChanges, CredentialEditor, NewCredential
from app.services.static_data import Stored
from app.services.trigger_tasks import HOOKS_CHANGED, HOOKS_SCOPE, failure
from app.services.workflows.catalog import Catalog
from engine.context.runtime import Runtime
from engine.context.triggers.context import TriggerContext, short_digest
from engine.inbound.hooks import NOTES_FIELD, HookTrigger, Registration, secret_of
from engine.model.errors import NodeError
from engine.model.values import Json, dump_json
from engine.model.workflow import Node, Workflow
from engine.nodes.registry import node_type_of, nodes_of_kind
from engine.packages.catalog import MissingPackage
from scheduler.log import Log
from scheduler.loops import backoff
from scheduler.worker.lease import Lease
from scheduler.writes import DONE, Entry, Event, Move, Write

MAX_TRIES = 36  # about a day

_RETRYING = "hooks.retrying"
_LONGEST_PAUSE_SECONDS = 3600


class _Hook(NamedTuple):
    workflow: Workflow
    node: Node
    url: str

    @property
    def trigger(self) -> HookTrigger[Any]:
        return cast(HookTrigger[Any], node_type_of(self.node))

    @property
    def key(self) -> str:
        return short_digest(self.node.key, self.node.type, self.trigger.place(self.node), self.url)

    @property
    def record(self) -> Json:
        return {"version_id": self.workflow.version_id, "node": self.node.name, "url": self.url}


class HookReconciler:
    """One claim of one workflow's task."""

    def __init__(
        self,
        log: Log,
        catalog: Catalog,
        credentials: CredentialEditor,
        runtime: Runtime,
        lease: Lease,
        history: list[Event],
    ) -> None:
        self._log = log
        self._catalog = catalog
        self._credentials = credentials
        self._runtime = runtime
        self._lease = lease
        self._workflow_id = str(history[0].subject)
        self._changed = False  # the workflow has been published or unpublished since this pass began
        self._failed_tries = 0
        for event in history:
            self._failed_tries = 0 if event.type == HOOKS_CHANGED else self._failed_tries + (event.type == _RETRYING)

    async def run(self) -> None:
        while True:
            self._changed = False
            settled = await self._one_pass()
            if not self._changed and not await self._lease.append(*self._ending(settled)):
                return
            self._failed_tries = 0

    def _ending(self, settled: bool) -> tuple[list[Entry], Move]:
        tries = self._failed_tries + 1
        if settled:
            return [Entry("hooks.settled")], DONE
        if tries >= MAX_TRIES:
            gave_up = NodeError("the hooks are not as they should be; publishing or unpublishing tries again")
            return [failure("hooks.abandoned", self._workflow_id, {"tries": tries}, gave_up)], DONE
        pause = backoff(tries, first=1, longest=_LONGEST_PAUSE_SECONDS)
        return [Entry(_RETRYING, {"tries": tries}, progress=True)], Move("waiting", after=pause)

    async def _one_pass(self) -> bool:
        """Removes hooks first, since a removal could delete the hook that another credential has just registered."""
        wanted, outcomes = await self._wanted(), []
        for key, record in (await self._noted()).value.items():
            if key not in wanted:
                hook = await self._hook_of(record)
                keeps_secret = any(each.node.key == hook.node.key for each in wanted.values())
                outcomes.append(await self._try(hook, "unregister", self._unregister(key, hook, keeps_secret)))
        outcomes += [await self._try(hook, "register", self._register(hook)) for hook in wanted.values()]
        return all(outcomes)

    async def _hook_of(self, record: Json) -> _Hook:
        workflow = await self._catalog.version(record["version_id"])
        return _Hook(workflow, workflow.nodes[record["node"]], record["url"])

    async def _wanted(self) -> dict[str, _Hook]:
        if not (published := await self._catalog.published(self._workflow_id)):
            return {}
        for node in published.workflow.nodes.values():
            if not node.disabled:
                _require_package(node)
        base_url = self._runtime.public_url
        hooks = (
            _Hook(published.workflow, node, f"{base_url}/webhook/{trigger.routes(node)[0].path}")
            for node, trigger in nodes_of_kind(published.workflow, HookTrigger)
        )
        return {hook.key: hook for hook in hooks}

    async def _try(self, hook: _Hook, action: str, attempt: Awaitable[None]) -> bool:
        try:
            await attempt
        except MissingPackage:
            raise
        except (NodeError, Refusal) as error:
            facts = {"node": hook.node.name, "action": action}
            await self._commit(failure("hook.failed", self._workflow_id, facts, NodeError(str(error))))
            return False
        return True

    async def _register(self, hook: _Hook) -> None:
        registration, noted = await self._registration(hook), await self._noted()
        records = noted.value | {hook.key: hook.record}
        changes = [] if records == noted.value else [noted.replacement(records, self._lease.stream)]
        await self._commit(_entry("hook.registering", hook), changes)
        await self._call(hook, hook.trigger.register, registration)
        await self._commit(_entry("hook.registered", hook, progress=True))

    async def _unregister(self, key: str, hook: _Hook, keeps_secret: bool) -> None:
        await self._commit(_entry("hook.unregistering", hook))
        await self._call(hook, hook.trigger.unregister, await self._registration(hook))
        noted = await self._noted()
        others = {each: record for each, record in noted.value.items() if each != key}
        if not (keeps_secret or hook.node.key in [(await self._hook_of(each)).node.key for each in others.values()]):
            with suppress(NotFound):
                await self._credentials.delete(secret_of(self._workflow_id, hook.node).id)
        await self._commit(
            _entry("hook.unregistered", hook, progress=True), [noted.replacement(others, self._lease.stream)]
        )

    async def _call(
        self, hook: _Hook, method: Callable[[TriggerContext, Registration], Awaitable[None]], registration: Registration
    ) -> None:
        context, before = TriggerContext(hook.workflow, hook.node, self._runtime), dump_json(registration.notes)
        try:
            async with context.connection():
                await method(context, registration)
        finally:
            if (notes := dump_json(registration.notes)) != before:
                changes = CredentialChanges.read({"data": {NOTES_FIELD: notes}, "isPartialData": True})
                await self._credentials.update(secret_of(self._workflow_id, hook.node).id, changes)

    async def _registration(self, hook: _Hook) -> Registration:
        reference = secret_of(self._workflow_id, hook.node)
        if not await self._log.database.fetch("credentials.by_id_or_name", reference.id, None):
            name, data = f"Hook secret of workflow {self._workflow_id}", {"hmacSecret": secrets.token_hex(32)}
            new = NewCredential.read({"name": name, "type": reference.type, "data": data})
            await self._credentials.create(new, credential_id=reference.id)
        return Registration.of(hook.url, await self._runtime.credentials.find(reference, [reference.type]))

    async def _noted(self) -> Stored:
        return await Stored.read(self._log.database, self._workflow_id, HOOKS_SCOPE)

    async def _commit(self, entry: Entry, also: Sequence[Write] = ()) -> None:
        while await self._lease.append([entry], also=also):
            self._changed = True


def _require_package(node: Node) -> None:
    """Without its package, nothing tells whether a node has a hook."""
    try:
        node_type_of(node)
    except NodeError as error:
        if isinstance(error, MissingPackage):
            raise


def _entry(event_type: str, hook: _Hook, progress: bool = False) -> Entry:
    return Entry(event_type, {"node": hook.node.name}, dump_json({"url": hook.url}), progress=progress)
