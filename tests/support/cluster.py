"""Real server processes on a real database. Every test that uses them ends with `verify`."""

import asyncio
import base64
import http.client
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import asyncpg
import pytest

from app.services import integrity
from scheduler.database import Database
from scheduler.database.migrate import migrate
from tests.support.forking import Forked
from tests.support.postgres import fresh_database
from tests.support.waiting import DEADLINE_SECONDS, eventually

ROOT = Path(__file__).parents[2]
API_KEY = "test-key"
ENDED = ("success", "error", "canceled", "crashed")


def environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ONCEWARD_", "OTEL_"))}
    return inherited | {
        name if name.isupper() else f"ONCEWARD_{name.upper()}": str(value) for name, value in settings.items()
    }


def onceward(*arguments, **settings):
    """Runs a command to its end."""
    command = [*map(str, arguments)]
    with NamedTemporaryFile("r") as out, NamedTemporaryFile("r") as errors:
        process = Forked(command, ROOT, environment(**settings), out, errors)
        try:
            return subprocess.CompletedProcess(command, process.wait(), out.read(), errors.read())
        finally:
            process.kill()  # if the test is cut off


def spawn(arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "app", *arguments], **options)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def execution_id(self):
        return self.headers["x-execution-id"]


class Server:
    def __init__(self, log_file, arguments, settings, launch=spawn):
        self._log_file = log_file
        command = ["serve", "--port", "0", *map(str, arguments)]
        with log_file.open("w") as log, log_file.with_suffix(".out").open("w") as out:
            self.process = launch(command, cwd=ROOT, env=environment(**settings), stdout=out, stderr=log)

    def wait_until_ready(self):
        def announced():
            assert self.process.poll() is None, self.output
            return self.logged("ready")

        (ready,) = eventually(announced)
        self.url, self.name = ready["url"], ready.get("instance")  # a supervisor is no instance

    @property
    def output(self):
        return self._log_file.read_text()

    def logged(self, event=None):
        lines = [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if event in (None, line["event"])]

    def request(self, method, path, body=None, headers=None):
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        headers = {"content-type": "application/json", **(headers or {})}
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=DEADLINE_SECONDS)) as link:
            link.request(method, path, body, headers)
            answer = link.getresponse()
            return Reply(answer.status, answer.headers, answer.read())

    def call(self, path="in", body=None, headers=None):
        return self.request("POST", f"/webhook/{path}", {} if body is None else body, headers)

    def api(self, method, path, body=None, headers=None):
        return self.request(method, f"/api/v1{path}", body, {"x-n8n-api-key": API_KEY, **(headers or {})})

    def create(self, document):
        created = self.api("POST", "/workflows", document)
        assert created.status == 200, created.body
        return created.json["id"]

    def publish(self, document):
        workflow_id = self.create(document)
        published = self.api("POST", f"/workflows/{workflow_id}/publish")
        assert published.status == 200, published.body
        return workflow_id

    def begin(self, workflow_id, given=None, **terms):
        """Starts the published version, and gives the execution's id."""
        started = self.api("POST", f"/workflows/{workflow_id}/executions", {"input": given, **terms})
        assert started.status == 202, started.body
        return started.json["executionId"]

    def send(self, name, key="", data=None):
        sent = self.api("POST", "/messages", {"name": name, "key": key, "data": data})
        assert sent.status == 202, sent.body
        return sent.json["messageId"]

    def result(self, execution_id):
        return self.api("GET", f"/executions/{execution_id}/result?wait={DEADLINE_SECONDS - 10}").json

    def execution(self, execution_id, until=ENDED):
        """The execution with its data, once its status is one of `until`."""
        eventually(lambda: self.api("GET", f"/executions/{execution_id}").json["status"] in until)
        return self.api("GET", f"/executions/{execution_id}?includeData=true").json

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.terminate()
        return self.process.wait(DEADLINE_SECONDS)


def last_output(execution):
    result = execution["data"]["resultData"]
    return [item["json"] for item in result["runData"][result["lastNodeExecuted"]][-1]["data"]["main"][0]]


class Cluster:
    """Leases are long unless a test says otherwise, so a busy machine causes no takeover: `expire_leases` does."""

    def __init__(self, database_url, folder, launch=Forked):
        self.database_url = database_url
        self.settings = {
            "database_url": database_url,
            "api_key": API_KEY,
            "encryption_key": base64.b64encode(b"k" * 32).decode(),
            "lease_seconds": 120,
            # Moving the clock must not take away what a test is about to look at.
            **dict.fromkeys(("retain_succeeded", "retain_failed", "retain_history"), "36500d"),
        }
        self.background = ThreadPoolExecutor(64).submit  # for a call whose answer must not be waited for yet
        self._folder = folder
        self._launch = launch
        self._servers = []
        self._seconds_ahead = 0
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.on_database(migrate)
        self._connection = self.wait(asyncpg.connect(database_url))

    def start(self, *arguments, **settings):
        log_file = self._folder / f"server-{len(self._servers)}.log"
        server = Server(log_file, arguments, self.settings | settings, self._launch)
        self._servers.append(server)
        server.wait_until_ready()
        return server

    def command(self, *arguments, **settings):
        return onceward(*arguments, **self.settings | settings)

    def move_to(self, database_url):
        """After a failover."""
        self._loop.call_soon_threadsafe(self._connection.terminate)
        self.database_url, self._connection = database_url, self.wait(asyncpg.connect(database_url))

    def wait(self, awaitable):
        return asyncio.run_coroutine_threadsafe(awaitable, self._loop).result()

    def on_database(self, work):
        async def run():
            async with Database(self.database_url) as database:
                return await work(database)

        return self.wait(run())

    def rows(self, statement, *args):
        return [dict(row) for row in self.wait(self._connection.fetch(statement, *args))]

    def column(self, statement, *args):
        return [row[0] for row in self.wait(self._connection.fetch(statement, *args))]

    def execute(self, script, *args):
        self.wait(self._connection.execute(script, *args))

    def event_types(self, execution_id):
        return self.column(
            "select type from onceward.events where stream = $1 order by seq", f"execution:{execution_id}"
        )

    def wait_for_event(self, execution_id, event_type):
        eventually(lambda: event_type in self.event_types(execution_id))

    def wait_for_waiters(self, execution_id, count=1):
        """Until so many of its steps wait for a message."""
        query = "select count(*) from onceward.waiters where stream = $1"
        eventually(lambda: self.column(query, f"execution:{execution_id}") == [count])

    def advance_clock(self, seconds):
        self._seconds_ahead += seconds
        self.execute(clock_ahead_by(self._seconds_ahead))

    def advance_to_noon(self):
        """A minute past it in UTC, so that a test of a cron expression is the same at any time of day."""
        (now,) = self.column("select onceward.now()")
        self.advance_clock((12 * 3600 + 60 - now.timestamp()) % 86400)

    def expire_leases(self, server):
        """What time would do to the tasks of a server that is dead or frozen."""
        self.execute("update onceward.tasks set due_at = onceward.now() where owner = $1", server.name)

    def close(self, verify=True):
        for server in self._servers:
            server.kill()
        self.wait(self._connection.close())
        try:
            assert not verify or self.on_database(integrity.verify).problems == []
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)


def clock_ahead_by(seconds):
    body = f"select statement_timestamp() + make_interval(secs => {seconds})"
    return f"create or replace function onceward.now() returns timestamptz language sql stable as '{body}'"


@contextmanager
def fresh_cluster(postgres_url, folder, template="template0"):
    with fresh_database(postgres_url, template) as url, closing(Cluster(url, folder)) as cluster:
        yield cluster


@pytest.fixture
def cluster(postgres_url, migrated_template, tmp_path):
    with fresh_cluster(postgres_url, tmp_path, migrated_template) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_cluster(postgres_url, migrated_template, tmp_path_factory):
    with fresh_cluster(postgres_url, tmp_path_factory.mktemp("cluster"), migrated_template) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def server(shared_cluster):
    """One server for a whole module, whose tests use paths of their own and break nothing."""
    return shared_cluster.start()
