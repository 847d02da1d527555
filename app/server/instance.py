"""The composition root of a server: builds each part from the ones that it uses, and runs their background loops.

No handler or service is given an `Instance`.
"""

import asyncio
import functools
import os
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from enum import StrEnum

from app.platform.logs import log_executions
from app.platform.settings import Settings
from app.server.open_files import LOOKUP_THREADS, SANDBOX_PROCESSES, OpenFiles, divide, raise_limit
from app.server.services import Services
from app.services.actions.retry import Retrier
from app.services.compatibility import deferring_missing_packages, deferring_unknown_events, queue_for
from app.services.credentials.keyring import Keyring
from app.services.credentials.signing_in import SignIns
from app.services.credentials.store import CredentialStore
from app.services.executions.callers import Callers
from app.services.executions.executor import Executor
from app.services.executions.journal import EXECUTION, entry_of
from app.services.executions.results import Endings
from app.services.executions.starting import Starter
from app.services.functions.workers import Workers
from app.services.memory import StoredMemories
from app.services.messages.courier import Courier
from app.services.missed_runs import MissReports
from app.services.presence import Presence
from app.services.retention import retention_loops
from app.services.schedules.starts import ScheduledStarts
from app.services.schedules.upgrading import upgrade_schedules
from app.services.schedules.upkeep import upkeep_loops
from app.services.sql_requests import SqlRequests
from app.services.telemetry.counts import count_executions
from app.services.telemetry.export import exporting
from app.services.telemetry.readings import Readings
from app.services.triggers.handling import trigger_worker
from app.services.triggers.polls import PACKAGE_PATIENCE_SECONDS, Polls
from app.services.variables import stored_variables
from app.services.workflows.catalog import Catalog
from app.web.webhooks.backlog import Backlog
from app.web.webhooks.bodies import BodyLimits
from engine.context.runtime import Runtime
from engine.context.workers import queue_of, queue_of_package
from engine.expressions import Evaluator
from engine.history.events import CancelRequested
from engine.http import AddressGuard, HttpClient
from engine.http.lookups import Lookups
from engine.model.credentials import Credentials
from engine.packages.catalog import installed
from engine.packages.hosts import Hosts
from engine.sandbox import ScriptPool
from engine.threads import Threads
from scheduler.admission.admitter import Admitter
from scheduler.admission.deferral import queue_deferred
from scheduler.budget import Budget, NamedBudgets
from scheduler.clock import DatabaseClock
from scheduler.database import Database
from scheduler.database.migrate import migrate
from scheduler.database.outage import Outage
from scheduler.database.watchdog import Watchdog
from scheduler.log.probe import CommitProbe
from scheduler.loops import Loop
from scheduler.schedules import RUN, Dispatcher, Planner, dead_letter_run
from scheduler.schedules.lateness import Lateness
from scheduler.worker import Worker
from scheduler.worker.heartbeat import Heartbeat
from scheduler.worker.lease import confirm_ownership

_RUN_SLOTS = 20_000
_SESSIONS_PER_CREDENTIAL = 32  # Postgres allows 100 by default, for all instances and its other clients
_COMPUTING_THREADS = 4  # they take turns with the event loop, so more would slow that down


class Role(StrEnum):
    ALL = "all"
    WEBHOOK = "webhook"  # answers HTTP and runs nothing
    WORKER = "worker"  # runs executions and serves only its health and metrics


def instance_name(pid: int) -> str:
    return f"{socket.gethostname()}-{pid}-{secrets.token_hex(2)}"


class Instance(Services):
    def __init__(
        self,
        name: str,
        settings: Settings,
        role: Role,
        database: Database,
        clock: DatabaseClock,
        runtime: Runtime,
        budgets: list[Budget],
        open_files: OpenFiles,
        function_workers: Workers,
        processes: int,
    ) -> None:
        super().__init__(name, settings, database, clock)
        self.role = role
        self._processes = processes
        self.runtime = runtime
        self.budgets = budgets  # of the runtime's resources; each part that is built here appends its own
        self.open_files = open_files
        self.function_workers = function_workers
        self.budgets += self.log.budgets
        self.commit_probe = CommitProbe(self.log)
        self.stopping = asyncio.Event()

        works, wakeups = role != Role.WEBHOOK, self.wakeups
        calls = Budget("callers", min(settings.max_callers, open_files.incoming))
        budgets.append(calls)
        self.callers = Callers(self.log, wakeups, settings.webhook_timeout_seconds, calls)
        self.backlog = Backlog(database, settings.max_backlog)
        self.body_limits = BodyLimits(settings.max_body_bytes)
        budgets.append(self.body_limits.budget)
        self.lateness = Lateness(database, clock)
        self.executor = Executor(
            self.log,
            wakeups,
            self.catalog,
            self.execution_ids,
            self.callers,
            runtime,
            self.lateness,
            settings,
            default_queue=works,
        )
        self.executor.worker.queues = self._queues
        function_workers.on_room.append(self.executor.worker.wake)
        self.retrier = Retrier(self.log, self.catalog, self.executor)
        self.starter = Starter(database, self.catalog, self.executor, clock, settings.timezone)
        self.courier = Courier(
            self.log, wakeups, settings.message_lifetime, settings.lease_seconds, default_queue=works
        )
        self.sign_ins = SignIns(
            database, self.credential_store, self.credentials, runtime.http.oauth2, settings.public_url
        )
        self.endings = Endings(self.log, wakeups, calls)
        runtime.observers.after_workflow.add(self.endings.announce)
        runtime.observers.send_response.add(self.callers.deliver)
        runtime.observers.send_chunk.add(self.callers.announce)
        runtime.observers.send_live.add(self.callers.deliver_live)
        log_executions(runtime.observers)
        count_executions(runtime)

        self._works, self._workers = works, [self.executor.worker]
        self._outage = Outage(clock.sync)
        self._loops = [Loop("clock", self._outage.watch), *wakeups.loops, *self.callers.loops, self.backlog.loop]
        self._loops += [*retention_loops(settings, self.log), *Watchdog(database).loops]
        self._presence = Presence(database, self.name, role.value, clock.datetime(), self._all_queues, budgets)
        function_workers.on_change.append(self._presence.loop.wake)
        self._loops += [self._presence.loop, self.endings.loop, self.lateness.loop]
        if works:
            self._loops.append(Admitter(self.log, wakeups, self.executor.worker, entry_of(CancelRequested())).loop)
            self._loops.append(Loop("deferred executions", functools.partial(queue_deferred, self.log, EXECUTION)))
            self._loops.append(SqlRequests(self.log, self.starter).loop)
            self._workers.append(self.courier.worker)
            self._add_schedules()
            self._add_with_packages(
                trigger_worker(
                    self.log, wakeups, self.executor, self.catalog, self.credentials, runtime, settings.lease_seconds
                )
            )
        self._loops += (loop for worker in self._workers for loop in worker.loops)
        self.budgets += (budget for worker in self._workers for budget in worker.budgets)
        self.readings = Readings(database, clock, self._workers, budgets, settings.metrics_jobs)

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        if self._works:
            await upgrade_schedules(self.log, self.catalog)
        async with Heartbeat(self.settings.database_url, self._workers, processes=self._processes).beating():
            tasks = [asyncio.create_task(loop.run(self._outage.is_on)) for loop in self._loops]
            try:
                yield
            finally:
                await self.stop()
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                await self._presence.leave()

    async def stop(self) -> None:
        """Fails readiness, takes no more work, and finishes or hands over what is running."""
        self.stopping.set()
        self.endings.dismiss_all()
        self.function_workers.drain()
        await asyncio.gather(*(worker.stop(self.settings.shutdown_seconds) for worker in self._workers))

    def _queues(self) -> dict[str, int]:
        """Those that this instance serves, with the room that it has for each."""
        packages = installed().packages if self._works else ()
        queues = dict.fromkeys(map(queue_of_package, packages), self.settings.worker_slots)
        return queues | {queue_of(name): room for name, room in self.function_workers.room().items()}

    def _all_queues(self) -> list[str]:
        return [queue for worker in self._workers for queue in worker.queues()]

    def _add_with_packages(self, worker: Worker) -> None:
        worker.queues = lambda: {queue_for(worker.kind, package): worker.slots for package in installed().packages}
        self._workers.append(worker)

    def _add_schedules(self) -> None:
        wakeups, runtime = self.wakeups, self.runtime
        planner = Planner(self.log, wakeups)
        starts = ScheduledStarts(self.executor, self.catalog, self.settings.timezone)
        self.budgets.append(starts.budget)
        polls = Polls(
            starts.prepare,
            self.database,
            self.executor,
            self.catalog,
            runtime,
            self.lateness,
            self.settings.poll_timeout_seconds,
        )
        handle = Dispatcher(self.database, self.clock, planner, polls.prepare).handle
        dispatch = deferring_unknown_events(deferring_missing_packages(handle, PACKAGE_PATIENCE_SECONDS))
        lease, ahead = self.settings.lease_seconds, self.settings.claim_ahead_seconds
        dead_letter = functools.partial(dead_letter_run, self.log)
        self._add_with_packages(
            Worker(
                self.log,
                wakeups,
                RUN,
                dispatch,
                slots=_RUN_SLOTS,
                lease_seconds=lease,
                ahead=ahead,
                dead_letter=dead_letter,
            )
        )
        self._loops.append(MissReports(self.log, self.catalog, self.executor, self.settings).loop)
        self._loops += [planner.loop, *upkeep_loops(self.log, self.settings)]


@asynccontextmanager
async def open_instance(
    settings: Settings,
    role: Role,
    credentials: Credentials | None = None,
    *,
    name: str = "",
    processes: int = 1,
    stand_in: Callable[[Runtime, DatabaseClock, Database], Runtime] | None = None,
) -> AsyncIterator[Instance]:
    """A member of a group is given its `name`, and how many `processes` share the database's connections.

    For the test of a workflow, `stand_in` replaces parts of the runtime.
    """
    name = name or instance_name(os.getpid())
    installed.use(lambda: settings.packages_directory)
    open_files = divide(raise_limit(), settings.database_pool_size)
    async with AsyncExitStack() as stack:
        database = Database(settings.database_url, settings.database_pool_size, settings.lease_seconds)
        await stack.enter_async_context(database)
        await migrate(database)
        clock = DatabaseClock(database)
        await clock.sync()
        connections, lookups = Budget("connections", open_files.outgoing), Budget("name lookups", LOOKUP_THREADS)
        sandboxes = Budget("sandbox processes", SANDBOX_PROCESSES)
        threads = Budget("computing threads", _COMPUTING_THREADS)
        answers = Budget("answers", 2 * settings.max_response_bytes, overdraws=True)
        budgets = [connections, answers, lookups, sandboxes, threads]
        evaluator = Evaluator(
            environment=settings.workflow_environment,
            timezone=settings.timezone,
            budget=sandboxes,
            stored_variables=functools.partial(stored_variables, database),
        )
        await stack.enter_async_context(evaluator)
        guard = AddressGuard(settings.outgoing_allow, settings.outgoing_deny, confirm_ownership, Lookups(lookups))
        http = HttpClient(guard, settings.max_response_bytes, connections, open_files.spare, answers)
        await stack.enter_async_context(http)
        credentials = credentials or CredentialStore(database, Keyring(settings), settings.workflow_environment)
        function_workers = Workers(budgets)
        runtime = Runtime(
            clock,
            evaluator,
            http,
            settings.timezone,
            scripts=await stack.enter_async_context(ScriptPool(settings.script_limits, settings.timezone, sandboxes)),
            hosts=await stack.enter_async_context(Hosts(settings.host_limits, settings.timezone, sandboxes)),
            threads=Threads(threads),
            sessions=NamedBudgets(_SESSIONS_PER_CREDENTIAL, budgets),
            credentials=credentials,
            limits=settings.limits,
            workers=function_workers,
            published=Catalog(database).published_workflow,
            memories=StoredMemories(database),
            public_url=settings.public_url,
        )
        runtime = stand_in(runtime, clock, database) if stand_in else runtime
        instance = Instance(
            name, settings, role, database, clock, runtime, budgets, open_files, function_workers, processes
        )
        async with exporting(instance.name, instance.executor, runtime, instance.readings):
            yield instance
