import pytest

from tests.engine.nodes.network.postgres.test_queries import query
from tests.support.engine import outputs_of


@pytest.fixture(autouse=True)
async def procedures(db):
    await db.connection.execute("""
        create sequence n;
        create procedure "Keeps"(s text, inout k int default null) language plpgsql as $$ begin
            insert into t values (nextval('n'), s) returning t.k into k; commit;
            insert into t values (-1, 'undone'); rollback;
            assert s <> 'bad', 'no good';
        end $$;
        create procedure outer_one(s text) language plpgsql as $$ declare k int; begin call "Keeps"(s, k); end $$;
        create procedure plain(k int) language plpgsql as $$ begin insert into t values (k, 'commit;'); end $$;
    """)


@pytest.mark.parametrize("batching", ["single", "independently"])
async def test_a_procedure_that_commits_runs_once_for_each_item(db, batching):
    call = query('/* why */ CALL public."Keeps"($1);', "={{ $json.s }}", queryBatching=batching)
    assert await db.output(call, [{"s": "a"}, {"s": "b"}]) == [{"k": 1}, {"k": 2}]
    assert await db.stored() == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("text", ["call outer_one('a')", "do $$ begin insert into t (s) values ('a'); commit; end $$"])
@pytest.mark.parametrize("count", [1, 2])
async def test_a_block_or_a_nested_procedure_may_commit(db, text, count):
    assert await db.output(query(text), [{}] * count) == [{"success": True}]
    assert [s for _, s in await db.stored()] == ["a"] * count


async def test_a_failure_keeps_what_was_committed_and_belongs_to_its_item(db):
    items = [{"s": "a"}, {"s": "bad"}, {"s": "c"}]
    execution = await db.execution(query('call "Keeps"($1)', "={{ $json.s }}"), items, onError="continueErrorOutput")
    assert outputs_of(execution) == [
        [{"k": 1}, {"k": 3}],
        [{"s": "bad", "error": {"message": "no good", "code": "P0004"}}],
    ]
    assert await db.stored() == [(1, "a"), (2, "bad"), (3, "c")]


async def test_a_procedure_that_does_not_commit_shares_the_transaction(db):
    assert (await db.execution(query("call plain(1)"), [{}, {}])).error["details"]["code"] == "23505"
    assert await db.stored() == []


@pytest.mark.parametrize(
    "parameters",
    [query("call outer_one('a')", queryBatching="transaction"), query("call plain(9); call outer_one('a')")],
)
async def test_a_transaction_that_was_asked_for_is_not_given_up(db, parameters):
    assert "make it the query's only statement" in (await db.execution(parameters, [{}, {}])).error["message"]
    assert await db.stored() == []


@pytest.mark.parametrize("text", ["vacuum t", "create index concurrently on t (s)", "discard all", "cluster"])
async def test_other_statements_that_refuse_a_transaction_run_without_one(db, text):
    assert await db.output(query(text), [{}, {}]) == [{"success": True}]
