"""An index that is far larger than its rows need."""


async def bloat(connection, keep=0):
    rows = "insert into onceward.nudges (gate, key) select 'bloat', '' from generate_series(1, 20000)"
    await connection.execute(f"{rows}; delete from onceward.nudges where id > {keep}")
    await connection.execute("analyze onceward.nudges")


async def bytes_of(connection):
    return await connection.fetchval("select pg_relation_size('onceward.nudges_pkey')")
