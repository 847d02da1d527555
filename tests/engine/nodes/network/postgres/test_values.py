import pytest

from tests.engine.nodes.network.postgres.test_operations import on_table, where

LITERALS = {
    "date": ["9999-12-31", "0001-01-01", "0044-03-15 BC", "0001-02-29 BC", "12345-01-02", "infinity"],
    "timestamp": ["9999-12-31 23:59:59.999", "0044-03-15 12:00 BC", "294276-01-01", "-infinity"],
    "timestamptz": ["9999-12-31 23:00-05", "0001-01-01 00:00+05"],
    "timestamp[]": ['{"0044-03-15 12:00 BC",NULL}'],
    "time": ["24:00"],
    "timetz": ["24:00+02"],
    "interval": ["0", "-1 year 2 days -03:04:05.000006", "178000000 years"],
    "point": ["(1.5,-2e30)"],
    "circle": ["<(1,2),3>"],
    "polygon": ["((0,0),(1,1),(1,0))"],
    "path": ["[(0,0),(1,1)]"],
    "line": ["{1,2,3}"],
    "box[]": ["{(1,1),(0,0);(2,2),(1,1)}"],
    "bytea": ["\\x00ff"],
    "text[]": ['{{"a,b","NULL"},{NULL,"\\"\\\\"}}'],
    "jsonb[]": ['{"[1]","{}"}'],
    "daterange": ["[2030-01-07,9999-12-31)"],
    "tsvector": ["a:1 b:2"],
    "money": ["1.50"],
    "t": ['(1,"a b")'],
}


@pytest.mark.parametrize("version", [2.6, 2.7])
async def test_a_value_that_was_read_is_written_back_unchanged(db, version):
    columns = [(kind, literal) for kind, literals in LITERALS.items() for literal in literals]
    selected = ", ".join(f"'{literal}'::{kind} as c{n}" for n, (kind, literal) in enumerate(columns))
    await db.connection.execute(f"create table odd as select {selected}")
    await db.output(on_table("insert", "odd"), await db.output(on_table("select", "odd"), version=version))
    original, copy = await db.connection.fetch("select odd::text from odd")
    assert copy == original


async def test_the_databases_own_formats_change_no_value(db):
    await db.connection.execute("""
        create table odd as select date '2030-01-07' d, interval '1 day' i, bytea 'a' b;
        do $$ begin execute format(
            'alter database %1$I set datestyle = german; alter database %1$I set intervalstyle = iso_8601;
             alter database %1$I set bytea_output = escape', current_database());
        end $$
    """)
    output = await db.output(on_table("select", "odd"), version=2.7)
    await db.connection.execute(f'alter database "{db.credential["database"]}" reset all')
    assert output == [{"d": "2030-01-07", "i": {"days": 1}, "b": {"type": "Buffer", "data": [97]}}]


async def test_a_fraction_is_rounded_to_be_stored_as_an_integer_but_not_to_be_compared(db):
    await db.connection.execute("create table whole (k int, many int8[])")
    assert await db.output(on_table("insert", "whole"), [{"k": 2.6, "many": [1, -2.6]}]) == [
        {"k": 3, "many": ["1", "-3"]}
    ]
    assert await db.output(on_table("select", "whole", where=where(("k", "equal", 2.6)))) == []
    assert (await db.execution(on_table("insert", "whole"), [{"k": 2**31}])).error["details"]["code"] == "22003"
