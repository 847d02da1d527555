"""Runs in PgQueuer's own environment: `fill URL COUNT`, or `work URL`."""

import sys

import asyncpg
import uvloop
from pgqueuer import PgQueuer
from pgqueuer.db import AsyncpgDriver
from pgqueuer.queries import Queries

BATCH_SIZE = 100
FILL_BATCH = 5000


async def fill(driver, count):
    queries = Queries(driver)
    await queries.install()
    await queries.optimize_autovacuum()
    names = [f"caller-{number}".encode() for number in range(int(count))]
    for start in range(0, len(names), FILL_BATCH):
        batch = names[start : start + FILL_BATCH]
        await queries.enqueue(["greeting"] * len(batch), batch, [0] * len(batch))


async def work(driver):
    queuer = PgQueuer(driver)

    @queuer.entrypoint("greeting")
    async def greet(job):
        return f"Hello, {job.payload.decode()}"

    await queuer.qm.run(batch_size=BATCH_SIZE)


async def main(command, url, *arguments):
    await {"fill": fill, "work": work}[command](AsyncpgDriver(await asyncpg.connect(url)), *arguments)


uvloop.run(main(*sys.argv[1:]))
