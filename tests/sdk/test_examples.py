"""The programs in sdk/examples, each on a real worker, with one service on loopback in the place of all others."""

import asyncio
import json
import re
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal

import asyncpg
import psutil
import pytest
from aiohttp import web
from onceward import ChildFailed, Client
from onceward.testing import Simulator

from sdk.examples import billing, crontab, reminder
from tests.support.cluster import API_KEY, ROOT
from tests.support.servers import never, serving
from tests.support.waiting import eventually

EXAMPLES = ROOT / "sdk/examples"


@contextmanager
def service(cluster, answer):
    opened = serving(answer)
    try:
        yield cluster.wait(opened.__aenter__())
    finally:
        cluster.wait(opened.__aexit__(None, None, None))


def sent_to(stand_in, path):
    return [each for each in stand_in.received if each.target == path]


def advance_to_next_run(cluster, function):
    (left,) = cluster.column("select next_at - onceward.now() from onceward.schedules where subject = $1", function)
    cluster.advance_clock(left.total_seconds())
    return eventually(lambda: cluster.column("select id from onceward.executions where workflow_id = $1", function))[0]


def test_billing_alerts_on_a_declined_card_and_a_retry_charges_only_that(cluster, workers):
    declined = {"b"}

    async def answer(request):
        if request.path == "/invoices":
            return [{"id": each, "amount": "0.10"} for each in "abc"]
        return web.Response(status=402 if (await request.json()).get("id") in declined else 200)

    cluster.advance_to_noon()
    server = cluster.start()
    with service(cluster, answer) as shop:
        workers.start(EXAMPLES / "billing.py", server, BILLING_URL=shop.url, CHAT_URL=f"{shop.url}/chat")
        execution_id = advance_to_next_run(cluster, "nightly_billing")
        (alert,) = eventually(lambda: sent_to(shop, "/chat"))
        assert alert.json["text"].startswith("nightly_billing failed: 1 of 3 invoices were not charged")
        assert alert.json["text"].endswith(f"/executions/{execution_id}")
        declined.clear()
        assert server.result(server.api("POST", f"/executions/{execution_id}/retry").json["id"])["result"] == "0.30"
    assert sorted(each.json["id"] for each in sent_to(shop, "/charges")) == ["a", "b", "b", "c"]


def test_billing_runs_in_the_simulator():
    invoices = [billing.Invoice(id=each, amount=Decimal(2)) for each in "ab"]
    night = datetime(2030, 1, 1, 1, tzinfo=UTC)
    paid = Simulator(billing.app, steps={"list": invoices, "charge": lambda invoice: invoice.amount}, replay=True)
    assert paid.run(billing.nightly_billing, scheduled_at=night) == 4
    down = Simulator(billing.app, steps={"list": invoices[:1], "charge": ConnectionError})
    with pytest.RaisesGroup(ChildFailed):
        down.run(billing.nightly_billing)
    assert down.steps == ["list"] + ["charge"] * 6


def test_only_an_order_that_was_committed_and_not_paid_gets_its_reminder(cluster, workers, recording_upstream):
    async def shop():
        connection = await asyncpg.connect(cluster.database_url)
        await connection.execute("create table orders (id int primary key, email text, paid boolean)")
        await (lost := connection.transaction()).start()
        await reminder.place_order(connection, 1, "rolled-back@example.com")
        await lost.rollback()
        await reminder.place_order(connection, 2, "paid@example.com")
        await reminder.place_order(connection, 3, "late@example.com")
        await reminder.record_payment(connection, 2)
        await connection.close()

    def statuses():
        return sorted(cluster.column("select status from onceward.v_executions"))

    server = cluster.start()
    workers.start(EXAMPLES / "reminder.py", server, MAIL_URL=recording_upstream.url)
    cluster.wait(shop())
    eventually(lambda: statuses() == ["success", "waiting"])
    cluster.advance_clock(3 * 86400)
    eventually(lambda: statuses() == ["success", "success"])
    assert [json.loads(call.body)["to"] for call in recording_upstream.calls] == ["late@example.com"]


def test_the_manuals_tests_of_the_reminder_pass(monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/how-to/test-a-function.md").read_text(), re.DOTALL)
    monkeypatch.syspath_prepend(EXAMPLES)
    exec(code, defined := {})
    assert len([each() for name, each in defined.items() if name.startswith("test_")]) == 2


def test_the_crontab_keeps_a_commands_output_and_fails_with_its_status(cluster, workers, tmp_path):
    cluster.advance_to_noon()
    server = cluster.start()
    (source := tmp_path / "crontab.py").write_text((EXAMPLES / "crontab.py").read_text())
    workers.start(source, server)
    assert "%" in server.result(advance_to_next_run(cluster, "disk-report"))["result"]
    assert "it exited with" in server.result(server.begin("archive-logs"))["error"]["message"]
    (tmp_path / "logs").mkdir()
    assert server.result(server.begin("archive-logs"))["status"] == "success"


@pytest.mark.parametrize("while_starting", [False, True])
async def test_a_cancel_kills_a_command_and_what_it_started(tmp_path, while_starting):
    (noted := tmp_path / "pid").touch()
    running = asyncio.create_task(crontab.shell(f"sleep 600 & echo $! > {noted}; wait"))
    for _ in range(2 if while_starting else 20):  # asyncio needs a few turns more to hand the process over
        await asyncio.sleep(0)
    child = psutil.Process(int(eventually(noted.read_text)))
    running.cancel()
    await asyncio.wait([running])
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: child.status() == psutil.STATUS_ZOMBIE)


def test_the_assistant_goes_on_after_a_kill_without_asking_the_model_again(cluster, workers):
    def call(name, arguments):
        return {"id": name, "function": {"name": name, "arguments": arguments}}

    async def answer(request):
        if request.path == "/orders/7":
            return web.Response(text="shipped")
        _, *said = (await request.json())["messages"]
        if not said:
            reply = {"tool_calls": [call("order_status", '{"order_id": 7}'), call("refund", "{}")]}
        elif len(sent_to(model, "/chat/completions")) == 2:
            await never(request)
        else:
            reply = {"content": " / ".join(each["content"] for each in said[1:])}
        return {"choices": [{"message": {"role": "assistant", **reply}}]}

    server = cluster.start()
    with service(cluster, answer) as model, Client(server.url, API_KEY) as client:
        settings = {"MODEL_URL": model.url, "MODEL_KEY": "key", "MODEL": "stand-in", "SHOP_URL": model.url}
        worker = workers.start(EXAMPLES / "assistant.py", server, **settings)
        execution = client.start("assistant", "Where is order 7?")
        cluster.wait(model.has_received(3))
        worker.kill()
        workers.start(EXAMPLES / "assistant.py", server, **settings)
        assert client.result(execution) == "shipped / Error: there is no tool refund"
    assert model.targets == ["/chat/completions", "/orders/7", "/chat/completions", "/chat/completions"]
    assert model.received[0].json["tools"][0]["function"]["parameters"]["required"] == ["order_id"]
