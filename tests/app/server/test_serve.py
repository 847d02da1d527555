"""The command, as a new user runs it."""

import json
import re
import socket
import subprocess

import pytest

from app.platform.embedded import embedded_postgres
from tests.support.cluster import Server, onceward
from tests.support.waiting import eventually
from tests.support.workflows import chain, node, webhook


@pytest.fixture
def start_embedded(tmp_path):
    servers = []

    def start(*arguments):
        settings = {"data_dir": tmp_path / "data", "lease_seconds": 2}
        servers.append(Server(tmp_path / f"server-{len(servers)}.log", arguments, settings))
        servers[-1].wait_until_ready()
        return servers[-1]

    yield start
    with embedded_postgres(tmp_path / "data"):  # as the last to leave, this stops it
        for server in servers:
            server.kill()


def test_the_examples_run_with_no_set_up_and_an_order_outlives_kill_9(start_embedded, tmp_path):
    def executions(query):
        key = {"x-n8n-api-key": (tmp_path / "data" / "api-key").read_text().strip()}
        return server.request("GET", f"/api/v1/executions?includeData=true&{query}", headers=key).json["data"]

    def steps():
        triggers = [each["data"]["resultData"]["runData"]["Webhook"][0] for each in executions("workflowId=order-step")]
        return [trigger["data"]["main"][0][0]["json"]["body"]["step"] for trigger in reversed(triggers)]

    server = start_embedded("--examples")
    curl = eventually(lambda: re.search(r"curl .*", (tmp_path / "server-0.out").read_text()))[0]
    assert subprocess.check_output(f"{curl} --silent --noproxy '*'", shell=True) == b'{"greeting":"Hello, Nathan"}'

    server.call("order")
    eventually(lambda: "charge" in steps())
    server.kill()
    server = start_embedded("--examples", "--port", server.url.rpartition(":")[2])
    eventually(lambda: executions("workflowId=order&status=success"))
    assert steps() == ["reserve", "charge", "ship"]  # the call that was in flight is made again, with its key
    assert eventually(lambda: executions("workflowId=tick&status=success"))[0]["mode"] == "trigger"

    assert onceward("verify", data_dir=tmp_path / "data").returncode == 0
    assert server.stop() == 0
    # A run that the killed process had claimed starts late, and rightly says so.
    assert {line["event"] for line in server.logged() if line["level"] != "info"} <= {"runs are starting late"}


def test_one_bad_file_publishes_none(cluster, tmp_path):
    (tmp_path / "flows").mkdir()
    (tmp_path / "flows" / "a.json").write_text(json.dumps({"id": "a", **chain(webhook("a"))}))
    (tmp_path / "flows" / "b.json").write_text(
        json.dumps({"id": "b", **chain(webhook("b"), node("Mystery", "teleport"))})
    )
    result = cluster.command("serve", "--port", 0, "--load", tmp_path / "flows")
    assert result.returncode == 1
    assert re.search(r'b\.json: node "Mystery": .*teleport', result.stderr)
    assert cluster.column("select count(*) from onceward.events") == [0]


@pytest.mark.parametrize(
    ("arguments", "settings", "named"),
    [
        (["serve", "--load", "README.md"], {}, "README.md: not valid JSON"),
        (["serve"], {"timezone": "Mars/Olympus"}, "ONCEWARD_TIMEZONE"),
        (["serve"], {"encryption_key": "short"}, "ONCEWARD_ENCRYPTION_KEY"),
        (["serve", "--port", 0], {"database_url": "postgresql:///x?host=/nonexistent"}, "database is unavailable"),
        (["verify"], {}, "does not exist"),
    ],
)
def test_a_bad_start_exits_1_with_the_cause(tmp_path, arguments, settings, named):
    result = onceward(*arguments, data_dir=tmp_path / "data", **settings)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert named in result.stderr


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = onceward("serve", "--port", port, data_dir=tmp_path / "data")
    assert result.returncode == 1
    assert f"port {port}" in result.stderr


def test_a_new_data_directory_takes_a_credential_and_no_command_asks_for_what_is_set(tmp_path):
    refusal = onceward("credentials", "list", data_dir=tmp_path / "data").stderr
    assert ("does not exist" in refusal, "set ONCEWARD_DATA_DIR" in refusal) == (True, False)
    (tmp_path / "token.json").write_text('{"token": "t"}')
    arguments = "create", "Bank", "--type", "httpBearerAuth", "--data", tmp_path / "token.json"
    created = onceward("credentials", *arguments, data_dir=tmp_path / "data")
    assert (created.returncode, "Bank" in created.stdout) == (0, True), created.stderr
