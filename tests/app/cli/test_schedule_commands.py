import json

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.platform.errors import BadInput
from tests.support.cluster import environment

URL = "http://127.0.0.1:1/hook"


@pytest.fixture
def schedules(shared_cluster):
    def run(*arguments, given=None, exit_code=0):
        env = environment(**shared_cluster.settings, timezone="Europe/Berlin")
        result = CliRunner().invoke(cli, ["schedules", *arguments], given, env, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


def test_one_command_schedules_a_url_and_an_edit_keeps_the_rest(schedules):
    create = ["create", "report", "--cron", "0 9 * * *", "--url", URL, "-H", "X-Team: a:b", "--body", '{"n": 1}']
    created = schedules(*create, "--start", "2999-01-01", "--json")
    assert created["nextRun"] == "2999-01-01T08:00:00.000Z"
    assert (created["target"]["http"]["headers"], created["target"]["http"]["body"]) == ({"X-Team": "a:b"}, {"n": 1})

    edited = schedules("edit", "report", "--timezone", "UTC", "--retries", "0", "--jitter", "1m30s", "--json")
    assert (edited["nextRun"], edited["jitterSeconds"]) == ("2999-01-01T09:00:00.000Z", 90)
    assert edited["target"]["http"] == created["target"]["http"] | {"retries": 0}
    assert schedules("edit", "report", "--set", '{"startAt": null}', "--json")["startAt"] is None

    schedules("pause", "report")
    assert "paused" in schedules("show", "report")
    schedules("resume", "report")
    assert schedules("run", "report", "--json")["scheduleId"] == created["id"]
    backfilled = schedules("backfill", "report", "--from", "2020-01-01", "--to", "2020-01-03", "--force", "--json")
    assert backfilled["instants"] == ["2020-01-01T09:00:00.000Z", "2020-01-02T09:00:00.000Z"]
    schedules("delete", "report")
    assert schedules("list", "--prefix", "report", "--json") == []


def test_a_table_shows_users_text_as_it_is(schedules):
    schedules("create", "[bold]:smile:", "--in", "2d", "--url", f"{URL}\x1b[2J{{x}}")
    _, row = schedules("list", "--prefix", "[bold]").splitlines()
    assert row.split()[:4] == ["[bold]:smile:", "once", "POST", URL + r"\x1b[2J{x}"]


def test_a_batch_can_be_repeated_and_cancelled_by_name(schedules):
    one_off = {"schedule": {"kind": "one_off", "at": "2999-01-01T00:00Z"}, "target": {"http": {"url": URL}}}
    lines = "\ufeff" + "".join(json.dumps({"name": f"call-{number}", **one_off}) + "\r\n" for number in range(3)) + "\n"
    with pytest.raises(BadInput, match="line 5: name: is required"):
        schedules("batch", "-", given=lines + "{}")
    assert schedules("batch", "-", "--json", given=lines) == {"created": 3, "unchanged": 0}
    assert schedules("batch", "-", "--json", given=lines) == {"created": 0, "unchanged": 3}
    assert schedules("batch", "-", "--json", given=lines.encode("utf-16-le")) == {"created": 0, "unchanged": 3}
    assert schedules("cancel", "call-0", "call-9", "--json", exit_code=1)["cancelled"] == ["call-0"]


def test_preview_takes_the_instance_s_zone(schedules):
    lines = schedules("preview", "--cron", "@yearly", "--count", "2").split()
    assert [line[4:] for line in lines] == ["-12-31T23:00:00Z"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--url", URL], "say when"),
        (["--every", "soon", "--url", URL], "--every: must be a duration"),
        (["--every", "1h", "--in", "1h", "--url", URL], "give only one of"),
        (["--every", "1h", "--url", URL, "--workflow", "w"], "not both"),
        (["--every", "1h", "--url", URL, "--body", "{n: 1}"], "--body: is not valid JSON"),
        (["--at", "next week", "--url", URL], "--at: must be a time"),
    ],
)
def test_refusals(schedules, arguments, message):
    with pytest.raises(BadInput, match=message):
        schedules("create", "refused", *arguments)
