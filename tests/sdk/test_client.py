"""Both clients, on a real server and a real worker."""

import asyncio
import itertools
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import httpx
import pytest
from onceward import (
    ApiError,
    AsyncClient,
    BadInput,
    Client,
    Execution,
    ExecutionFailed,
    HttpCall,
    ResultTimeout,
    Unavailable,
)

from tests.sdk.apps.desk import Price, double, echo, listen
from tests.support.cluster import API_KEY
from tests.support.programs import free_port
from tests.support.waiting import eventually
from tests.support.workflows import called, chain, node

DAY = timedelta(days=1)


class Blocking:
    """An AsyncClient that a test calls as it does a Client."""

    def __init__(self, client, cluster):
        self._client = client
        self._wait = cluster.wait
        self._followed = []

    def __getattr__(self, name):
        return lambda *args, **keywords: self._wait(getattr(self._client, name)(*args, **keywords))

    def follow(self, *args, **keywords):
        self._followed.append(events := self._client.follow(*args, **keywords))
        while True:
            yield self._wait(events.__anext__())

    def aclose(self):
        for each in (*self._followed, self._client):
            self._wait(each.aclose())


@pytest.fixture(params=["sync", "async"])
def connect(request):
    @contextmanager
    def connected(cluster, url, api_key=API_KEY, on_answer=lambda answer: None, **options):
        async def on_async_answer(answer):
            on_answer(answer)

        if request.param == "sync":
            with Client(url, api_key, http=httpx.Client(event_hooks={"response": [on_answer]}), **options) as client:
                yield client
        else:
            http = httpx.AsyncClient(event_hooks={"response": [on_async_answer]})
            yield (client := Blocking(AsyncClient(url, api_key, http=http, **options), cluster))
            client.aclose()

    return connected


@pytest.fixture(scope="module")
def desk(server, shared_workers):
    shared_workers.start("desk", server)
    return server


@pytest.fixture
def client(connect, shared_cluster, desk):
    with connect(shared_cluster, desk.url) as client:
        yield client


@pytest.fixture
def name():
    return f"ü ?#%{uuid.uuid4()}"


def test_a_functions_input_and_result_go_through_its_annotations(client):
    assert client.run(double, Price(Decimal("0.10"))) == Price(Decimal("0.20"))
    execution = client.start("double", {"amount": "2"})
    assert client.result(execution) == client.result(execution.id) == {"amount": "4"}
    assert client.result(Execution(execution.id, double)) == Price(Decimal(4))
    with pytest.raises(BadInput, match="amount"):
        client.start(double, {"amount": "lots"})


def test_a_workflow_takes_and_gives_items(client, desk):
    workflow_id = desk.publish(chain(called(), node("Last", "limit", {"keep": "lastItems"})))
    assert client.run(workflow_id, [{"n": 1}, {"n": 2}]) == [{"n": 2}]


def test_a_key_starts_once(client, name):
    first, second = client.start(echo, 1, key=name), client.start(echo, 2, key=name)
    assert (first == second, first.is_new, second.is_new, client.result(second)) == (True, True, False, (1, None))
    with pytest.raises(ValueError, match="empty"):
        client.start(echo, key=" ")


def test_a_failure_has_its_message_and_traceback(client):
    with pytest.raises(ExecutionFailed, match="negative") as raised:
        client.run(double, {"amount": -1})
    assert (raised.value.status, "desk.py" in raised.value.traceback) == ("error", True)


@pytest.mark.parametrize("later", [{"after": DAY}, {"at": datetime(2100, 1, 1, tzinfo=UTC)}])
def test_a_later_start_outlasts_a_timeout_and_can_be_cancelled(client, later):
    execution = client.start(echo, **later)
    with pytest.raises(ResultTimeout):
        client.result(execution, timeout=0.1)
    assert (client.cancel(execution), client.cancel(execution)) == (True, True)
    with pytest.raises(ExecutionFailed) as raised:
        client.result(execution)
    assert raised.value.status == "canceled"


def test_what_has_ended_is_not_cancelled(client):
    client.result(execution := client.start(echo))
    assert client.cancel(execution) is False


def test_a_message_reaches_its_function_and_a_repeat_counts_once(client, name):
    once = str(uuid.uuid4())
    ids = {client.send("price", Price(Decimal(n)), key=name, idempotency_key=once) for n in (1, 2)}
    assert (len(ids), client.run(listen, name)) == (1, Price(Decimal(1)))


def test_a_refusal_is_raised_at_once_with_its_cause(client, connect, shared_cluster, desk):
    with pytest.raises(ApiError, match="nope") as raised:
        client.start("nope")
    assert raised.value.status == 404
    with connect(shared_cluster, desk.url, "wrong") as stranger, pytest.raises(ApiError, match="401"):
        next(stranger.follow())
    with pytest.raises(ValueError, match="time zone"):
        client.start(echo, at=datetime(2100, 1, 1))  # noqa: DTZ001


def test_a_call_whose_answer_is_lost_takes_effect_once(connect, shared_cluster, desk, name):
    turns = itertools.cycle([httpx.ReadError("lost"), None])

    def lose_every_other(answer):
        if error := next(turns):
            raise error

    def counts():
        tables = "executions", "events where type = 'message.sent'"
        return [shared_cluster.column(f"select count(*) from onceward.{each}")[0] for each in tables]

    executions, messages = counts()
    with connect(shared_cluster, desk.url, on_answer=lose_every_other) as client:
        client.send("price", {"amount": 1}, key=name)
        execution = client.start(listen, name)
        assert (client.result(execution), execution.is_new) == (Price(Decimal(1)), True)
        client.create_schedule(name, echo, after=DAY)
        client.delete_schedule(name)
    assert counts() == [executions + 1, messages + 1]


def test_without_a_server_a_start_gives_up(connect, shared_cluster):
    url = f"http://127.0.0.1:{free_port()}"
    with connect(shared_cluster, url, retry_for=0.2) as client:
        with pytest.raises(Unavailable, match=url):
            client.start(echo)
        with pytest.raises(ResultTimeout):
            client.result("1", timeout=0.2)


def test_a_schedule_is_created_changed_paused_and_deleted(client, name):
    created = client.create_schedule(name, echo, input={"n": 1}, cron="0 9 1 1 *", timezone="Asia/Tokyo", jitter=5)
    assert (created.next_run.astimezone(UTC).hour, created.jitter_seconds) == (0, 5)
    changed = client.update_schedule(name, cron="0 11 1 1 *", overlap="skip")
    assert (changed.next_run.hour, changed.overlap, changed.target) == (2, "skip", created.target)
    changed = client.update_schedule(created.id, input={"n": 2})
    assert (changed.target["input"], changed.jitter_seconds) == ({"n": 2}, 5)
    assert (client.pause_schedule(name).status, client.resume_schedule(name).status) == ("paused", "active")
    assert [each.id for each in client.list_schedules(prefix=name, target=echo)] == [created.id]
    call = HttpCall("http://127.0.0.1:9/", body={"n": 1}, timeout=timedelta(minutes=1), retries=0)
    http = client.update_schedule(name, target=call, interval=365 * DAY).target["http"]
    assert (http["body"], http["timeoutSeconds"], http["retries"]) == ({"n": 1}, 60, 0)
    with pytest.raises(ApiError, match="echo has no Error Trigger"):
        client.update_schedule(name, error_workflow="echo")
    assert client.update_schedule(name, error_workflow=None).error_workflow is None
    client.delete_schedule(name)
    with pytest.raises(ApiError, match="no schedule"):
        client.delete_schedule(name)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "needs one of"),
        ({"cron": "@daily", "interval": 5}, "needs one of"),
        ({"cron": "@daily"}, "needs a timezone"),
        ({"interval": 5, "timezone": "UTC"}, "only cron"),
        ({"interval": 5, "overlaps": "skip"}, "no option 'overlaps'"),
    ],
)
def test_a_schedules_options_are_checked(options, said):
    with Client(f"http://127.0.0.1:{free_port()}", "key") as client, pytest.raises(TypeError, match=said):
        client.create_schedule("name", echo, **options)


def test_a_scheduled_function_gets_its_input_and_its_instant(desk, name):
    values = [None, 0, [], [1], [{"n": 1}, {"n": 2}], {"n": 1}, {"$value": 1}]
    instant = datetime.now(UTC).replace(microsecond=0)
    with Client(desk.url, API_KEY) as client:
        for number, value in enumerate(values):
            client.create_schedule(f"{name}{number}", echo, input=value, at=instant)
        eventually(lambda: all(each.last_run for each in client.list_schedules(prefix=name)))
        runs = [Execution(each.last_run.execution_id, echo) for each in client.list_schedules(prefix=name)]
        assert list(map(client.result, runs)) == [(each, instant) for each in ["nothing", *values[1:]]]
        assert client.run(echo, {"$scheduledAt": "x"}) == ({"$scheduledAt": "x"}, None)


def test_a_list_has_every_page(desk, name):
    rule = {"schedule": {"kind": "one_off", "at": "2100-01-01T00:00:00Z"}, "target": {"workflowId": "echo"}}
    batch = [{"name": f"{name}{number}", **rule} for number in range(251)]
    assert desk.api("POST", "/schedules/batch", {"schedules": batch}).status == 200
    with Client(desk.url, API_KEY) as client:
        assert len({each.id for each in client.list_schedules(prefix=name)}) == 251


def test_the_log_is_followed_from_a_cursor(client):
    text = "\u2028\x85\n\n" + "é" * 200_000
    client.result(execution := client.start(echo, text))
    created, following = itertools.islice(client.follow(execution=execution), 2)
    assert (created.type, created.data["outputs"][0][0]["json"]) == ("execution.created", {"$value": text})
    assert next(client.follow(created.cursor, execution=execution)) == following
    ended = next(client.follow(last=1, workflow=echo, types=["execution.finished"], include_data=False))
    assert (ended.execution_id, ended.data) == (execution.id, None)


async def test_many_results_are_awaited_at_once_with_settings_from_the_environment(desk, monkeypatch, name):
    monkeypatch.setenv("ONCEWARD_URL", desk.url)
    monkeypatch.setenv("ONCEWARD_API_KEY", API_KEY)
    async with AsyncClient() as client:
        assert await asyncio.gather(*(client.run(echo, n) for n in range(20))) == [(n, None) for n in range(20)]


def test_a_result_and_the_log_are_awaited_through_a_restart(connect, cluster, workers):
    server = cluster.start()
    workers.start("desk", server)
    with connect(cluster, server.url) as client:
        events = client.follow(types=["execution.created", "execution.finished"])
        execution = client.start(listen, "k")
        result = cluster.background(client.result, execution)
        seen = [next(events)]
        rest = cluster.background(list, itertools.islice(events, 1))
        server.execution(execution.id, until=["waiting"])
        server.kill()
        cluster.start("--port", server.url.rpartition(":")[2])
        client.send("price", {"amount": 3}, key="k")
        assert result.result() == Price(Decimal(3))
        assert [each.type for each in seen + rest.result()] == ["execution.created", "execution.finished"]
