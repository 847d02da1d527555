"""How much of the database a piece of work reads."""

from contextlib import asynccontextmanager

_ROWS_READ = """
    select sum(pg_stat_get_xact_tuples_returned(oid))::int from pg_class
    where relnamespace = 'onceward'::regnamespace and relname ~ '^(events|executions|labels|tasks)'
"""


def rows_read(cluster, work, counter=_ROWS_READ):
    """Postgres counts them for a transaction, so all of the work is given one."""

    async def counted(database):
        async with database.transaction() as session:

            @asynccontextmanager
            async def the_same():
                yield session

            database.session = the_same
            before = await session._connection.fetchval(counter)
            await work(database)
            return await session._connection.fetchval(counter) - before

    return cluster.on_database(counted)


def most_rows(plan):
    """That any step of an analysed plan read."""
    own = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
    return max([own, *map(most_rows, plan.get("Plans", []))])
