"""Crashes at a chosen point of an execution's log."""

from contextlib import contextmanager

from tests.support.waiting import eventually

_BLOCKED = "select pid from pg_stat_activity where datname = current_database() and wait_event = 'advisory'"


def trace(execution):
    """What an execution did, without the times at which it did it."""
    runs = execution["data"]["resultData"]["runData"]
    outcomes = sorted(
        (run["executionIndex"], name, run.get("data"), run.get("error")) for name in runs for run in runs[name]
    )
    return execution["status"], outcomes[1:]  # the first holds the caller's port


def copy_of_first_events(cluster, execution_id, count):
    """A new execution whose owner died when exactly `count` events had been stored."""
    (copy,) = cluster.column("select nextval('onceward.execution_ids')")
    kept = "at, seq, epoch, version, progress, type, subject, task_state, task_due, facts, data"
    for seq in range(1, count + 1):
        cluster.execute(
            f"insert into onceward.events (stream, instance, {kept})"
            f" select $1, 'dead', {kept} from onceward.events where stream = $2 and seq = $3",
            *(f"execution:{copy}", f"execution:{execution_id}", seq),
        )
    cluster.execute("update onceward.tasks set due_at = onceward.now() where owner = 'dead'")
    return copy


@contextmanager
def held_commit(cluster, after_seq, only=""):
    """Holds up the first append that would take an execution past `after_seq`. Gives a way to wait for its backend.

    With `only`, the first such append that holds an event of this type.
    """
    cluster.execute(f"""
        select pg_advisory_lock(1);
        create function hang() returns trigger language plpgsql
        as 'begin perform pg_advisory_xact_lock(1); return new; end';
        create trigger hang before insert on onceward.events for each row
        when (new.seq > {after_seq} and starts_with(new.stream, 'execution:') and starts_with(new.type, '{only}'))
        execute function hang()
    """)
    yield lambda: eventually(lambda: cluster.column(_BLOCKED))
    cluster.execute("select pg_advisory_unlock(1); drop function hang cascade")


@contextmanager
def crash_before_commit(cluster, server, after_seq, only=""):
    """Kills the server inside the append that `held_commit` finds, and loses that append."""
    with held_commit(cluster, after_seq, only) as until_held:
        yield
        (backend,) = until_held()
        server.kill()
        cluster.execute("select pg_terminate_backend($1, 30000)", backend)
    cluster.expire_leases(server)


def add_fruitless_claims(cluster, execution_id, count, with_results=False):
    """What the log would hold had that many more owners died with it. One commit, so no live instance comes between."""
    stream = f"'execution:{execution_id}'"
    claim = f"""
        insert into onceward.events
            (at, stream, seq, epoch, version, progress, type, subject, instance, task_state, task_due, facts, data)
        select at, stream, seq + 1, epoch + 1, 1, {with_results}, 'task.claimed', subject, 'gone',
               'running', at, '{{}}', '{{}}'
        from onceward.events where stream = {stream} order by seq desc limit 1;
    """
    cluster.execute(f"select from onceward.tasks where stream = {stream} for update; {claim * count}")
