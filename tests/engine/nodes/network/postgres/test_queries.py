import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.model.parsing import parse_workflow
from engine.nodes.network.postgres.query import parse_query
from engine.run.check import problems_of
from tests.support.workflows import chain, node, webhook

AWKWARD = "O'Neil\\', $1 $$ \"; drop table t; --"


def query(text, parameters=None, **options):
    return {"operation": "executeQuery", "query": text, "options": {"queryReplacement": parameters or "", **options}}


@pytest.mark.parametrize(
    "parameters",
    [
        query("select $1 as v", "={{ $json.text }}"),
        query("select $2 as v", "={{ $json.text }}, {{ $json.text }}"),
        query("select $1 as v", "={{ [$json.text] }}"),
        query("select concat($1) as v", "={{ $json.text }}"),
        query("select '{{ $json.text }}' as v"),
        query("=select $x${{ $json.text }}$x$ as v -- {{ $json.text }}'"),
        query("""select '{{ $json.text.replace(/'/g, "''") }}' as v"""),
        query("""select {{ "'" + $json.text.replaceAll("'", "''") + "'" }} as v"""),
        query("select '{{ JSON.stringify($json) }}'::jsonb ->> 'text' as v"),
    ],
)
async def test_data_stays_data(db, parameters):
    assert await db.output(parameters, [{"text": AWKWARD}]) == [{"v": AWKWARD}]


@given(st.text())
def test_no_value_changes_the_sql(text):
    [bound] = parse_query("select 'a''{{ x }}', $${{ x }}$$, $1 /* {{ x }} */").bind([text] * 3, [text])
    assert bound == {"sql": ["select ", ", ", ", ", "  "], "values": [f"a'{text}", text, text]}


@pytest.mark.parametrize(
    ("parameters", "value"),
    [
        (query("select {{ 2 }} - {{ -1.5 }} = 3.5 as v"), True),
        (query("select {{ 7 }} as v limit {{ 1 }}"), 7),
        (query("select {{ null }} is null and {{ true }} as v"), True),
        (query("select 2 in ({{ [1, 2] }}) as v"), True),
        (query("select 2 in ($1:csv) as v", "={{ [[1, 2]] }}"), True),
        (query("select interval '{{ 2 }} days' as v"), {"days": 2}),
        (query("select $1::text[] as v", """={{ [['a"b', null, 'c,\\\\']] }}"""), ['a"b', None, "c,\\"]),
        (query("select $1::jsonb as v", "={{ { a: [1] } }}"), {"a": [1]}),
        (query("select ';$1' || $1 as v;", "x"), ";$1x"),
        (query("begin; create type mood as enum ('ok'); select $1::mood[] as v; commit;", "={{ [['ok']] }}"), ["ok"]),
        (query("do $$ begin perform 1; end $$; select 1 as v"), 1),
        (query("={{ 'select ' + '$1::int as v' }}", "4"), 4),
    ],
)
async def test_a_value_takes_the_type_of_its_place(db, parameters, value):
    assert await db.output(parameters) == [{"v": value}]


@pytest.mark.parametrize(
    "parameters", [query('select 1 as "{{ $json.text }}"'), query("select 1 as $1:name", "={{ $json.text }}")]
)
async def test_a_name_is_quoted(db, parameters):
    assert await db.output(parameters, [{"text": AWKWARD}]) == [{AWKWARD: 1}]


@pytest.mark.parametrize(
    ("parameters", "text", "named"),
    [
        (query("delete from t where k = {{ $json.text }}"), "1 or true", "no SQL value"),
        (query("delete from t where k in ({{ $json.text }})"), "1, ", "no SQL value"),
        (query("select $2", "={{ $json.text }}"), "a,b", "the query parameters end at $1"),
        (query("select $1", "={{ $json.text }}"), "a\0", "NUL"),
        (query("select $1", "={{ $json.text }}"), "a\ud800", "surrogate"),
        (query("-- nothing"), "", "empty"),
    ],
)
async def test_what_cannot_be_bound_fails_the_node(db, parameters, text, named):
    assert named in (await db.execution(parameters, [{"text": text}])).error["message"]


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        (query("select * from t order by {{ $json.by }}"), "order by {{…}}"),
        (query("select * from t_{{ $json.year }}"), "t_{{…}}"),
        (query("select E'{{ $json.text }}'"), "must be a value"),
        (query("select $1:raw"), "$1:raw"),
        (query("select 1", queryBatching="parallel"), "parallel"),
        (query("select 1", pipeline=True), "pipeline"),
        ({"operation": "merge"}, "merge"),
    ],
)
def test_what_cannot_run_is_named_before_publishing(parameters, named):
    [problem] = problems_of(parse_workflow(chain(webhook(), node("SQL", "postgres", parameters, version=2.6))))
    assert named in problem


async def test_columns_come_out_as_in_n8n(db):
    columns = {
        "2::int8": "2",
        "1.50": "1.50",
        "1.1::float4": 1.1,
        "'NaN'::float8": None,
        "date '2020-01-02'": "2020-01-02T00:00:00.000Z",
        "timestamp '2020-01-02 03:04:05.678912'": "2020-01-02T03:04:05.678Z",
        "timestamptz '2020-01-02 03:04:05+02'": "2020-01-02T01:04:05.000Z",
        "timestamp 'infinity'": "infinity",
        "time '03:04'": "03:04:00",
        "interval '1 day 2 hours 1.5 sec'": {"days": 1, "hours": 2, "seconds": 1, "milliseconds": 500},
        "'ab'::bytea": {"type": "Buffer", "data": [97, 98]},
        "array[1::int8]": ["1"],
        "array[1.5]": [1.5],
        "point '(1,2)'": {"x": 1, "y": 2},
        "int4range(1, 2)": "[1,2)",
        "row(1, 'a'::text)": "(1,a)",
    }
    selected = ", ".join(f'{column} as "{column}"' for column in columns)
    assert await db.output(query(f"select {selected}")) == [columns]
    assert await db.output(query("select 2::int8 a, 1.50 b", largeNumbersOutput="numbers")) == [{"a": 2, "b": 1.5}]


@pytest.mark.parametrize(
    ("text", "version", "batching", "successes"),
    [
        ("select 1 where false", 2.6, "single", 0),
        ("select 1 where false", 2.2, "single", 1),
        ("delete from t", 2.6, "single", 1),
        ("delete from t", 2.6, "transaction", 2),
        ("vacuum t", 2.6, "independently", 2),
        ("delete from t", 1, "single", 0),
    ],
)
async def test_a_statement_without_rows_reports_success(db, text, version, batching, successes):
    output = await db.output(query(text, queryBatching=batching), [{}, {}], version=version)
    assert output == [{"success": True}] * successes
