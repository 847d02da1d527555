"""`onceward verify` and `onceward rebuild`, on the database that a run leaves."""

import asyncio

from bench.chaos.seats import KEYS
from tests.support.cluster import onceward

_DERIVED = ("tasks", "tickets", "executions", "labels", "messages", "waiters")


async def verify_passes(postgres):
    return await _complaints_of("verify", postgres)


async def rebuild_gives_the_same_state(postgres):
    before = await _digests(postgres)
    await postgres.ask(f"truncate {', '.join(f'onceward.{table}' for table in _DERIVED)}")
    complaints = await _complaints_of("rebuild", postgres)
    after = await _digests(postgres)
    return complaints + [f"{table} differs" for table in _DERIVED if before[table] != after[table]]


async def _complaints_of(command, postgres):
    result = await asyncio.to_thread(onceward, command, database_url=postgres.url, **KEYS)
    return (
        [f"exit code {result.returncode}", *(result.stdout + result.stderr).splitlines()] if result.returncode else []
    )


async def _digests(postgres):
    digest = "select md5(string_agg(t::text, ',' order by t::text)) from onceward.{} t"
    return {table: await postgres.ask(digest.format(table)) for table in _DERIVED}
