"""A retry or a fork is a new execution, seeded with node runs of an earlier one."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, cast

from msgspec.structs import replace

from app.platform.errors import Conflict
from app.platform.fields import Input, doc, shown
from app.services.executions.cause import Cause
from app.services.executions.discarding import discarding_if_dead
from app.services.executions.executor import PATIENCE_SECONDS, Executor
from app.services.executions.journal import decode_all, execution_id_of, execution_stream, replay
from app.services.executions.retries import RETRIED, chain_from
from app.services.executions.summary import summary_of
from app.services.queries.executions import find_execution
from app.services.queries.filters import UNLESS_EMPTY
from app.services.workflows.catalog import Catalog, Published
from engine.history.events import ChangedWrites, RetryOptions, StepsReopened
from engine.history.seeding import before_run, is_step, seed_for_fork, seed_for_retry
from engine.history.state import Execution, fold
from engine.model.errors import InvalidWorkflow
from engine.run.check import problems_of
from scheduler.database import Database, Row
from scheduler.errors import Behind, Duplicate, Outdated, Stale
from scheduler.log import Log
from scheduler.writes import Event, Write

RETRIABLE = ("error", "canceled", "crashed")
ENDED = ("success", *RETRIABLE)

_MOST_RERUNS = 20


class AlreadyRetried(Conflict):
    def __init__(self, execution_id: int, retry_id: str) -> None:
        super().__init__(f"execution {execution_id} has been run again already, as execution {retry_id}")
        self.retry_id = retry_id


class Retry(Input, extra="ignore"):
    """Unknown fields are ignored, as in n8n."""

    load_workflow: Annotated[bool, doc("Runs the workflow's current version, and not the one that failed.")] = False
    new_keys: Annotated[bool, doc("Gives new idempotency keys to the calls that may have taken effect.")] = False
    changed_writes: Annotated[
        ChangedWrites | None,
        UNLESS_EMPTY,
        doc(
            "Decides about a write that succeeded, but that the current version would send differently: keep uses "
            "its recorded answer, and send sends the new request too. Without this, that item fails."
        ),
    ] = None

    @property
    def options(self) -> RetryOptions:
        chosen = {"new_keys": self.new_keys, "changed_writes": self.changed_writes}
        return cast(RetryOptions, {name: value for name, value in chosen.items() if value})


async def run_again_as(database: Database, execution_id: int) -> str | None:
    """The id of its first retry or fork."""
    stream = await database.fetchval("overview.stream_of_key", f"{RETRIED}{execution_id}")
    return execution_id_of(stream) if stream else None


async def reruns_of(database: Database, execution_id: int) -> list[Row]:
    """The newest retries and forks of its failure, oldest first."""
    return await database.fetch("actions.reruns", execution_id, _MOST_RERUNS)


class Retrier:
    def __init__(self, log: Log, catalog: Catalog, executor: Executor) -> None:
        self._log = log
        self._database = log.database
        self._catalog = catalog
        self._executor = executor

    async def retry(
        self,
        execution_id: int,
        *,
        on_current_version: bool = False,
        only_once: bool = False,
        options: RetryOptions | None = None,
    ) -> int:
        """Goes on from the failed node, or from where the last retry stopped. Returns a running retry's id, if any."""
        while True:
            history = await self._history(execution_id, RETRIABLE, "retried")
            begun = await replay(self._catalog, history[:1])
            chain = await chain_from(self._log, self._catalog, begun.id)
            if only_once and (other := await run_again_as(self._database, execution_id)):
                raise AlreadyRetried(execution_id, other)
            earlier, _, busy_since = chain.progress
            if busy_since is not None:
                return summary_of(chain.last).id
            if earlier is None:
                raise Conflict(f"execution {execution_id} has been retried already, and that retry's data is gone")
            if earlier.id == begun.id and not earlier.agenda.next:
                raise Conflict(f"execution {execution_id} has no node left to run")
            cause = await self._cause(begun, earlier, on_current_version)
            seed = [*chain.chunks, *seed_for_retry(earlier, cause.published.workflow, options)]
            cause = replace(cause, secret=earlier.created.secret, seed=seed, dedup_key=chain.next_key)
            with suppress(Outdated, Duplicate):
                return await self._start(chain.last, cause)

    async def fork(
        self, execution_id: int, node: str, run: int = 0, step: str | None = None, *, on_current_version: bool = False
    ) -> int:
        """Runs again from a node's run, counted from 0. Its calls must take effect, so they get new keys."""
        history = await self._history(execution_id, ENDED, "forked")
        earlier = await self._state_before(history, node, run)
        begun = await replay(self._catalog, history[:1])
        if not earlier.agenda.next:
            raise Conflict(f"execution {execution_id} has no node left to run")
        records = earlier.steps_so_far().values()
        if step is not None and not any(is_step(record, step) for record in records):
            names = ", ".join(map(shown, list(dict.fromkeys(record["name"] for record in records))[:50])) or "none"
            raise Conflict(f"execution {execution_id} has no step {shown(step)} in that node; it has {names}")
        while True:
            cause = replace(
                await self._cause(begun, earlier, on_current_version), seed=seed_for_fork(earlier, node, step)
            )
            if not await run_again_as(self._database, execution_id):
                cause.dedup_key = f"{RETRIED}{execution_id}"
            with suppress(Outdated, Duplicate):
                return await self._start(history, cause)

    async def _history(self, execution_id: int, statuses: Sequence[str], done: str) -> list[Event]:
        status = (await find_execution(self._database, execution_id))["status"]
        history = await self._log.read(execution_stream(execution_id)) if status in statuses else []
        if not history or (status := summary_of(history).status) not in statuses:
            raise Conflict(f'execution {execution_id} cannot be {done}: its status is "{status}"')
        return history

    async def _state_before(self, history: list[Event], node: str, run: int) -> Execution:
        """A retry only holds copies of the runs that it reused, so the state before those comes from its original."""
        begun = await replay(self._catalog, history[:1])
        events = decode_all(history)
        if (node, run) == (begun.created.node, 0):
            return begun
        if (before := before_run(events, node, run)) is not None:
            # A fork may begin at a step that failed, so those stay on record.
            earlier = fold(begun.id, begun.workflow, (each for each in before if not isinstance(each, StepsReopened)))
            if earlier.agenda.next and (earlier.agenda.next.node, len(earlier.runs_by_node.get(node, ()))) == (
                node,
                run,
            ):
                return earlier
        elif begun.created.retry_of and (original := await self._log.read(execution_stream(begun.created.retry_of))):
            return await self._state_before(original, node, run)
        ran = ", ".join(map(shown, fold(begun.id, begun.workflow, events).runs_by_node))
        raise Conflict(f"execution {begun.id} has no run {run} of a node {shown(node)} of its own; it ran {ran}")

    async def _cause(self, asked: Execution, earlier: Execution, on_current_version: bool) -> Cause:
        """Runs `asked` again from the state `earlier`. The current version is the published one, or else the draft."""
        catalog, workflow = self._catalog, asked.workflow
        if on_current_version:
            workflow = await catalog.version(await self._database.fetchval("workflows.current_version", workflow.id))
            if problems := list(problems_of(workflow)):
                raise InvalidWorkflow(problems)
        if (pending := earlier.agenda.next) and pending.node not in workflow.nodes:
            version = "the current version" if on_current_version else f"the version of execution {asked.id}"
            raise Conflict(f'{version} has no node "{pending.node}", at which execution {earlier.id} stopped')
        created, published = earlier.created, await catalog.published(workflow.id)  # which says whether it is paused
        return Cause(
            published._replace(workflow=workflow) if published else Published(workflow, None),
            "manual" if created.trial else "retry",
            created.node,
            created.outputs,
            caller=earlier.caller,  # who may call again, and then gets this one's answer
            trial=created.trial,
            retry_of=asked.id,
            error_workflow=asked.created.error_workflow,
        )

    async def _start(self, history: Sequence[Event], cause: Cause) -> int:
        """A dead letter is discarded in the same commit, so that it cannot be requeued as well."""
        new_id = await self._executor.ids.next()
        try:
            await self._executor.start(new_id, cause, functools.partial(self._commit, discarding_if_dead(history)))
        except (Behind, Stale):
            raise Conflict(f"execution {summary_of(history).id} has just changed; look at it again") from None
        return int(new_id)

    async def _commit(self, also: Sequence[Write], write: Write) -> None:
        await self._log.append(write, *also, retry_seconds=PATIENCE_SECONDS)
