"""The options of `@app.function`, on one real server and one real worker."""

import hmac

import pytest
from onceward import App

from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def options(server, shared_cluster, shared_workers):
    shared_cluster.advance_to_noon()
    for name, kind, data in [
        ("Shop", "httpHeaderAuth", {"name": "x-token", "value": "open"}),
        ("GitHub", "crypto", {"hmacSecret": "shared"}),
    ]:
        assert server.api("POST", "/credentials", {"name": name, "type": kind, "data": data}).status == 200
    shared_workers.start("options", server)
    return shared_workers


def wait_until_held_back(cluster, execution_id):
    cluster.wait_for_event(execution_id, "task.blocked")
    assert "step.started" not in cluster.event_types(execution_id)


def test_a_cron_runs_in_its_zone(server, shared_cluster, options):
    (left,) = shared_cluster.column("select next_at - onceward.now() from onceward.schedules where subject = 'nightly'")
    shared_cluster.advance_clock(left.total_seconds())
    assert eventually(lambda: options.marks("nightly"))[0].endswith("T03:30:00+09:00")


def test_an_interval_skips_runs_that_would_overlap(shared_cluster, options):
    options.wait_for("poll", "began")
    eventually(lambda: shared_cluster.column("select 1 from onceward.events where facts->>'reason' = 'overlap'"))
    assert options.marks("poll") == ["began"]


def test_a_timeout_ends_a_running_step(server, options):
    ended = server.result(server.begin("limited"))
    assert (ended["status"], "time" in ended["error"]["message"]) == ("canceled", True)


def test_a_timeout_passes_with_no_worker(server, workers, tmp_path):
    (source := tmp_path / "gone.py").write_text(
        "from onceward import App\napp = App()\n@app.function(timeout=0.5)\nasync def gone(ctx): pass"
    )
    workers.start(source, server).stop()
    assert server.result(server.begin("gone"))["status"] == "canceled"


def test_a_waiting_execution_keeps_its_permit(server, shared_cluster, options):
    shared_cluster.wait_for_waiters(server.begin("single"))
    wait_until_held_back(shared_cluster, second := server.begin("single"))
    server.send("single")
    shared_cluster.wait_for_waiters(second)


def test_a_rate_limit_holds_executions_back(server, shared_cluster, options):
    assert server.result(server.begin("hourly"))["status"] == "success"
    wait_until_held_back(shared_cluster, server.begin("hourly"))


@pytest.mark.parametrize(
    ("function", "same", "other"),
    [
        ("by_field", [{"order": {"customer": "a"}}, {"customer": "a", "webhookUrl": "x"}], {"customer": "b"}),
        ("by_value", ["a"], "b"),
    ],
)
def test_a_concurrency_key_is_found_in_every_form_of_the_input(server, shared_cluster, options, function, same, other):
    assert server.call(function.replace("_", "-"), {"customer": "a"}).status == 202
    for given in same:
        wait_until_held_back(shared_cluster, server.begin(function, given))
    shared_cluster.wait_for_waiters(server.begin(function, other))


def test_a_webhook_asks_for_its_credential(server, options):
    assert [server.call("guarded", {}, {"x-token": each}).status for each in ("shut", "open")] == [403, 200]


def test_a_webhook_asks_for_its_signature(server, options):
    headers = {"x-hub-signature-256": "sha256=" + hmac.digest(b"shared", b'{"a":1}', "sha256").hex()}
    assert [server.call("signed", body, headers).status for body in (b'{"a":2}', b'{"a":1}')] == [403, 200]


@pytest.mark.parametrize(
    ("given", "said"), [({"concurrency_key": "costumer"}, "costumer"), ({"cron": "0 3 * * *"}, "no input")]
)
def test_options_that_do_not_fit_the_signature_are_refused(given, said):
    async def bill(ctx, customer: str, amount: int):
        pass

    with pytest.raises(ValueError, match=said):
        App().function(**given)(bill)
