"""The worker that runs the tasks of listeners and hooks."""

from app.services.compatibility import deferring_missing_packages, deferring_unknown_events
from app.services.credentials.editing import CredentialEditor
from app.services.executions.executor import Executor
from app.services.trigger_tasks import HOOKS_CHANGED, TRIGGER
from app.services.triggers.hooks import HookReconciler
from app.services.triggers.listeners import Listener
from app.services.workflows.catalog import Catalog
from engine.context.runtime import Runtime
from scheduler.log import Log
from scheduler.wakeups import Wakeups
from scheduler.worker import Worker
from scheduler.worker.lease import Lease
from scheduler.writes import Event

_SLOTS = 10_000  # a listener keeps its slot while it is published, but costs little more than a socket


def trigger_worker(
    log: Log,
    wakeups: Wakeups,
    executor: Executor,
    catalog: Catalog,
    credentials: CredentialEditor,
    runtime: Runtime,
    lease_seconds: float,
) -> Worker:
    async def handle(lease: Lease, history: list[Event]) -> None:
        if history[0].type == HOOKS_CHANGED:
            await HookReconciler(log, catalog, credentials, runtime, lease, history).run()
        else:
            await Listener(log, executor, catalog, runtime, lease, history[0]).run()

    handler = deferring_unknown_events(deferring_missing_packages(handle))
    return Worker(log, wakeups, TRIGGER, handler, slots=_SLOTS, lease_seconds=lease_seconds)
