"""Readiness says whether the instance can commit."""

from concurrent.futures import ThreadPoolExecutor

import asyncpg

from tests.support.scrape import metric
from tests.support.waiting import eventually
from tests.support.workflows import chain, edit_fields, webhook


def readiness(server):
    return server.request("GET", "/healthz/readiness").status


def failing_with(condition):
    return f"""create function refuse() returns trigger language plpgsql as $$ begin raise {condition}; end $$;
               create trigger refuse after insert on onceward.events for each row execute function refuse()"""


def test_it_fails_while_nothing_can_be_committed_and_comes_back_with_no_traffic(cluster):
    server = cluster.start()
    outsider = cluster.wait(asyncpg.connect(cluster.database_url))
    (name,) = cluster.column("select current_database()")
    others = "from pg_stat_activity where datname = current_database() and application_name like 'onceward%'"
    causes = {
        "full": (failing_with("disk_full"), "drop function refuse cascade"),
        "read-only": (failing_with("read_only_sql_transaction"), "drop function refuse cascade"),
        "broken": (failing_with("data_corrupted"), "drop function refuse cascade"),
        "read-only from the start": (
            f"""alter database {name} set default_transaction_read_only = on; commit;
                select pg_terminate_backend(pid, 30000) {others}""",
            f"alter database {name} reset default_transaction_read_only",
        ),
        "stuck": ("begin; lock onceward.events in share mode", "commit"),
    }
    for cause, (begin, end) in causes.items():
        eventually(lambda: readiness(server) == 200)
        cluster.wait(outsider.execute(begin))
        assert readiness(server) == 503, cause
        cluster.wait(outsider.execute(end))
    eventually(lambda: readiness(server) == 200)
    cluster.wait(outsider.close())
    assert cluster.column("select stream from onceward.events where type = 'rehearsal'") == []


def test_a_call_that_waits_for_a_long_publish_holds_up_neither_readiness_nor_another_workflow(cluster):
    server = cluster.start()
    held, _ = (server.publish(chain(webhook(path), edit_fields("Reply", {"ok": True}))) for path in ("held", "free"))
    publisher = cluster.wait(asyncpg.connect(cluster.database_url))
    cluster.wait(publisher.execute(f"begin; select pg_advisory_xact_lock(hashtextextended('workflow:{held}', 0))"))
    with ThreadPoolExecutor() as callers:
        waiting = callers.submit(server.call, "held")
        eventually(lambda: metric(server, "onceward_appends_waiting_for_locks"))
        assert (server.call("free").status, readiness(server), waiting.done()) == (200, 200, False)
        cluster.wait(publisher.close())
        assert waiting.result().status == 200
