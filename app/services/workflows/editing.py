"""Every change to a workflow. Each is one transaction with its event, so nothing is ever half published."""

import json
import re
import secrets
import string
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import dropwhile

from app.platform.errors import BadInput, Conflict, NotFound
from app.services.workflows import listing, publishing, tags
from app.services.workflows.activation import Activation, activation_of, is_manual_only
from app.services.workflows.catalog import workflow_stream
from app.services.workflows.limits import check_key, limits_of
from app.services.workflows.listing import WORKFLOW_ID
from app.services.workflows.webhook_ids import with_webhook_ids
from engine.expressions import Evaluator
from engine.model.errors import InvalidWorkflow
from engine.model.parsing import parse_workflow
from engine.model.values import Json, dump_json
from engine.model.workflow import Workflow
from scheduler import schedules
from scheduler.admission import gates
from scheduler.clock import DatabaseClock
from scheduler.database import Row
from scheduler.log import Log, Transaction
from scheduler.writes import Entry, Write

_NAME = re.compile(r"[^\x00\ud800-\udfff]{1,512}")
# An export carries these, but they describe the server that it came from.
_SERVER_FIELDS = frozenset(
    {"id", "active", "versionId", "activeVersionId", "activeVersion", "createdAt", "updatedAt", "isArchived", "paused"}
)


def new_workflow_id() -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(16))


def name_of(workflow: Workflow) -> str:
    name = workflow.name.strip() or "Untitled workflow"
    if not _NAME.fullmatch(name):
        raise BadInput("name: must be text of at most 512 characters, without NUL")
    return name


def content_of(document: Json) -> Json:
    return {key: value for key, value in document.items() if key not in _SERVER_FIELDS}


def draft_text(document: Json, name: str) -> str:
    return dump_json({**content_of(document), "name": name})


class Editor:
    def __init__(self, log: Log, clock: DatabaseClock, timezone: str) -> None:
        self._log = log
        self._clock = clock
        self._timezone = timezone

    @asynccontextmanager
    async def edit(self) -> AsyncIterator["Edit"]:
        async with Evaluator() as evaluator, self._log.transaction() as transaction:  # its sandbox starts on demand
            edit = Edit(transaction, evaluator, self._clock, self._timezone)
            yield edit
            await edit.check_sub_workflows()


class Edit:
    def __init__(self, transaction: Transaction, evaluator: Evaluator, clock: DatabaseClock, timezone: str) -> None:
        self.transaction = transaction
        self._session = transaction.session
        self._evaluator = evaluator
        self._clock = clock
        self._timezone = timezone
        self._called: dict[str, str] = {}  # sub-workflows' ids, to who calls them

    async def lock(self, workflow_id: str) -> Row:
        row = await self._session.fetchrow("workflows.lock", workflow_id)
        if row is None or row["deleted_at"]:
            raise NotFound(f"there is no workflow {workflow_id}")
        return row

    async def lock_several(self, drafts: Mapping[str, str]) -> None:
        """Call this first. It locks in the same order as appends, and skips workflows that would not change."""
        if not drafts:
            return
        await self._session.execute("workflows.take_turn_to_import")
        changing = []
        for workflow_id, text in drafts.items():
            row = await self._session.fetchrow("workflows.lock", workflow_id)
            if row and row["published_version_id"] == row["draft_version_id"]:
                (stored,) = await self._session.fetch("workflows.version", row["draft_version_id"])
                if stored["document"] == text:
                    continue
            changing.append(workflow_stream(workflow_id))
        await self._session.execute("workflows.lock_streams", changing)

    async def find(self, workflow_id: str) -> Row | None:
        return await listing.look_up(self._session, workflow_id)

    async def save(self, workflow_id: str, document: Json) -> None:
        """Makes `document` the draft, creating the workflow if need be. The same document makes no new version."""
        name = name_of(parse_workflow(document))
        version_id, before = uuid.uuid4(), {}
        if await self._session.fetchval("workflows.create_if_absent", workflow_id, name, version_id):
            text = draft_text(with_webhook_ids(document), name)
        else:
            (row,) = await self._session.fetch("workflows.lock", workflow_id)
            (draft,) = await self._session.fetch("workflows.version", row["draft_version_id"])
            before = json.loads(draft["document"])
            text = draft_text(with_webhook_ids(document, before), name)
            if row["deleted_at"]:
                before = {}
            elif draft["document"] == text:
                return
            _refuse_if_archived(row)
        await tags.follow_document(self._session, workflow_id, before, document)
        await self._session.execute("workflows.add_version", workflow_id, name, version_id, text)
        await self._note(workflow_id, "workflow.saved", version_id=str(version_id))

    async def publish(self, workflow_id: str, version_id: uuid.UUID | None = None) -> Activation:
        """Publishes the draft, or an earlier version."""
        row = await self.lock(workflow_id)
        return await self._publish(row, version_id or row["draft_version_id"], await self._serves_schedules(row))

    async def roll_back(self, workflow_id: str) -> None:
        """Publishes the version that the published one replaced. Doing it again goes further back. The draft stays."""
        row = await self.lock(workflow_id)
        if not row["published_version_id"]:
            raise Conflict(f"workflow {workflow_id} is not published")
        earlier = list(dropwhile(row["published_version_id"].__eq__, row["earlier_version_ids"]))
        if not earlier:
            raise Conflict(f"workflow {workflow_id} has no earlier version that was published")
        await self._refuse_lost_variables(row, earlier[0])
        await self.publish(workflow_id, earlier[0])
        await self._session.execute("workflows.set_earlier_versions", workflow_id, earlier[1:])

    async def _refuse_lost_variables(self, row: Row, version_id: uuid.UUID) -> None:
        """The apply that replaced a version may have pruned what only that version read."""
        earlier, current = [await self._version(row["id"], each) for each in (version_id, row["published_version_id"])]
        stored = {each["key"] for each in await self._session.fetch("variables.all")}
        if lost := earlier.variables_used.names - current.variables_used.names - stored:
            names = ", ".join(f"$vars.{name}" for name in sorted(lost))
            raise Conflict(f"the earlier version reads what is not set: {names}; set that, or publish {version_id}")

    async def set_archived(self, workflow_id: str, archived: bool) -> None:
        """An archived workflow is not published and cannot be changed. Its executions go on, and stay listed."""
        if bool((await self.lock(workflow_id))["archived_at"]) != archived:
            await self.unpublish(workflow_id)
            await self._session.execute("workflows.set_archived", workflow_id, archived)
            await self._note(workflow_id, "workflow.archived" if archived else "workflow.unarchived")

    async def published(self, workflow_id: str) -> Workflow | None:
        """As this transaction sees it."""
        row = await listing.look_up(self._session, workflow_id, published=True)
        return parse_workflow(json.loads(row["published"]), workflow_id=workflow_id) if row else None

    async def published_mentioning(self, text: str) -> list[Workflow]:
        rows = await self._session.fetch("workflows.published_with_node_type", text)
        return [await self._version(row["workflow_id"], row["version_id"]) for row in rows]

    async def publish_for_first_schedule(self, workflow_id: str) -> bool:
        """Returns whether it is published. Only a draft that nothing else would start is published this way."""
        row = await self._session.fetchrow("workflows.lock", workflow_id)
        if row is None or row["deleted_at"]:
            return False
        if row["published_version_id"]:
            return True
        draft = await self._version(workflow_id, row["draft_version_id"])
        if await self._serves_schedules(row) or not is_manual_only(draft, self._timezone):
            return False
        await self._publish(row, row["draft_version_id"], scheduled=True)
        return True

    async def _serves_schedules(self, row: Row) -> bool:
        """Whether a schedule starts it, or once did. It can then be published with only a Manual Trigger."""
        if await self._session.fetchval("schedules.any_start", row["id"]):
            return True
        with suppress(InvalidWorkflow):
            if published := row["published_version_id"]:
                return is_manual_only(await self._version(row["id"], published), self._timezone)
        return False

    async def _version(self, workflow_id: str, version_id: uuid.UUID) -> Workflow:
        version = await self._session.fetchrow("workflows.version", version_id)
        if version is None or version["workflow_id"] != workflow_id:
            raise NotFound(f"workflow {workflow_id} has no version {version_id}")
        return parse_workflow(json.loads(version["document"]), workflow_id=workflow_id)

    async def _publish(self, row: Row, version_id: uuid.UUID, scheduled: bool) -> Activation:
        _refuse_if_archived(row)
        workflow_id, is_new = row["id"], version_id != row["published_version_id"]
        workflow = await self._version(workflow_id, version_id)
        activation = activation_of(workflow, self._timezone, scheduled=scheduled)
        if is_new:
            await check_key(workflow, self._evaluator)
            await self._session.execute("workflows.set_published_version", workflow_id, version_id)
            await self._note(workflow_id, "workflow.published", version_id=str(version_id))
        await gates.set_limits(self.transaction, workflow_stream(workflow_id), limits_of(workflow))
        await self._activate(workflow_id, activation)
        if is_new:
            await publishing.poll_at_once(self.transaction, workflow)
        self._called |= {each: f'node "{node}" of "{workflow.name}"' for each, node in activation.sub_workflows.items()}
        return activation

    async def check_sub_workflows(self) -> None:
        """Comes last, so that workflows which call each other can be published together."""
        for workflow_id, caller in self._called.items():
            if not (
                WORKFLOW_ID.fullmatch(workflow_id) and await self._session.fetch("workflows.published", workflow_id)
            ):
                raise BadInput(f"{caller}: publish its sub-workflow {dump_json(workflow_id)} first")

    async def unpublish(self, workflow_id: str) -> None:
        if (await self.lock(workflow_id))["published_version_id"]:
            await self._session.execute("workflows.set_published_version", workflow_id, None)
            await self._note(workflow_id, "workflow.unpublished")
            await self._activate(workflow_id, Activation())

    async def set_paused(self, workflow_id: str, paused: bool) -> None:
        """A paused workflow's triggers still create executions, which wait. Those that have started go on."""
        await self.lock(workflow_id)
        if await gates.set_paused(self.transaction, workflow_stream(workflow_id), paused):
            await self._note(workflow_id, "workflow.paused" if paused else "workflow.resumed")

    async def delete(self, workflow_id: str) -> None:
        """Hides the workflow and its executions. Their events stay."""
        if (await self.lock(workflow_id))["published_version_id"]:
            raise Conflict(f"workflow {workflow_id} is published; unpublish it first")
        await self._session.execute("workflows.delete", workflow_id)
        await self._note(workflow_id, "workflow.deleted")

    async def _activate(self, workflow_id: str, activation: Activation) -> None:
        """Call this after the workflow's own event, whose append waits for starting runs and blocks new ones."""
        await self._session.execute("routes.free", workflow_id)
        for (method, path), node in sorted(activation.routes.items()):
            (holder,) = await self._session.fetch("routes.take", path, method, workflow_id, node)
            if holder["workflow_id"] != workflow_id:
                address = path if path.startswith("/") else f"/webhook/{path}"
                raise Conflict(f'node "{node}": {method} {address} belongs to workflow {holder["workflow_id"]}')
        await publishing.reconcile_hooks(self.transaction, workflow_id, activation.has_hooks)
        await publishing.reconcile_listeners(self.transaction, workflow_id, activation.listeners)
        await schedules.reconcile(self.transaction, workflow_id, activation.rules, self._clock.datetime())

    async def _note(self, workflow_id: str, event_type: str, **facts: str) -> None:
        await self.transaction.append(
            Write(workflow_stream(workflow_id), [Entry(event_type, facts)], subject=workflow_id)
        )


def _refuse_if_archived(row: Row) -> None:
    if row["archived_at"]:
        raise Conflict(f"workflow {row['id']} is archived; unarchive it first")
