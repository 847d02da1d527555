"""n8n in its regular mode on Postgres, with its faster expression engine, and with nothing that calls out."""

import json
import secrets
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from bench.contenders import Api, Contender
from bench.peers import install
from bench.processes import running, wait_until_quiet
from tests.support.postgres import fresh_database, query

_START_SECONDS = 300
_CALLS_OUT = (
    "DIAGNOSTICS VERSION_NOTIFICATIONS VERSION_NOTIFICATIONS_WHATS_NEW TEMPLATES DYNAMIC_BANNERS LICENSE_AUTO_RENEW"
    " COMMUNITY_PACKAGES"
)
_SETTINGS = {
    "NODE_ENV": "production",
    "NODE_OPTIONS": f'--require "{Path(__file__).with_name("programs") / "without_sqlite.cjs"}"',
    "N8N_EXPRESSION_ENGINE": "legacy",
    "N8N_LISTEN_ADDRESS": "127.0.0.1",
    "N8N_RUNNERS_BROKER_LISTEN_ADDRESS": "127.0.0.1",
    "N8N_RUNNERS_MAX_CONCURRENCY": "64",  # or callers would queue for the Code node
    "N8N_SECURE_COOKIE": "false",
    "N8N_DISABLED_MODULES": "mcp-registry,community-packages,instance-ai,chat-hub,agents",
    "GENERIC_TIMEZONE": "UTC",
    "EXECUTIONS_DATA_PRUNE": "false",  # Onceward removes nothing during these turns either
    "DB_TYPE": "postgresdb",
    "DB_POSTGRESDB_POOL_SIZE": "10",
    **{f"N8N_{name}_ENABLED": "false" for name in _CALLS_OUT.split()},
}
# Its answers name no execution, so a record is found by the caller's name in it.
_CALLERS_ON_RECORD = """
    select array(
        select substring(d.data from 'caller-[0-9]+')
        from execution_entity e join execution_data d on d."executionId" = e.id
        where e."workflowId" = $1 and e.status = 'success')
"""


class N8n:
    def __init__(self, api, pid, database_url, versions):
        self._api, self.pid, self._database_url, self.versions = api, pid, database_url, versions

    @contextmanager
    def serving(self, workload):
        def stored(answers):
            wait_until_quiet(self.pid)  # it answers first, and saves afterwards
            names = set(query(self._database_url, _CALLERS_ON_RECORD, workflow_id))
            return [answer for answer in answers if answer.name in names]

        with self._api.published(workload) as (workflow_id, path):
            # Its compiler takes a while to reach full speed.
            yield Contender("n8n", workload, [self._api.url + path], stored, (self.pid,), self._database_url, warm_up=2)


@contextmanager
def start_n8n(peers_folder, postgres_url):
    command, path = install.n8n(peers_folder)
    with tempfile.TemporaryDirectory(prefix="onceward-bench-") as home, fresh_database(postgres_url) as database_url:
        database, (port, broker_port), log = urlsplit(database_url), _free_ports(), Path(home, "n8n.log")
        environment = _SETTINGS | {
            "PATH": path,
            "HOME": home,
            "N8N_USER_FOLDER": home,
            "N8N_PORT": str(port),
            "N8N_RUNNERS_BROKER_PORT": str(broker_port),
            "DB_POSTGRESDB_USER": database.username,
            "DB_POSTGRESDB_DATABASE": database.path[1:],
            **{f"DB_POSTGRESDB_{key.upper()}": value for key, (value,) in parse_qs(database.query).items()},
        }
        node = subprocess.check_output(["node", "-v"], env=environment, text=True).strip("v\n")
        with (
            log.open("w") as out,
            running([command, "start"], env=environment, cwd=home, stdout=out, stderr=out) as n8n,
        ):
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _START_SECONDS
            while not (key := _api_key(url)):
                if n8n.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"n8n did not start:\n{log.read_text()[-2000:]}")
                time.sleep(1)
            wait_until_quiet(n8n.pid)
            version = f"{install.N8N} ({_SETTINGS['N8N_EXPRESSION_ENGINE']} expression engine)"
            yield N8n(Api(url, key), n8n.pid, database_url, {"n8n": version, "Node.js": node})


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _api_key(url):
    """Makes the owner's account and a key. None while n8n is still starting."""
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())

    def ask(path, body=None):
        data, headers = body and json.dumps(body).encode(), {"content-type": "application/json"}
        with browser.open(urllib.request.Request(f"{url}/rest/{path}", data, headers), timeout=60) as reply:
            return json.load(reply)["data"]

    owner = {"email": "bench@example.com", "firstName": "A", "lastName": "B", "password": f"A1{secrets.token_hex(8)}"}
    try:
        ask("owner/setup", owner)
    except (OSError, ValueError, KeyError):
        return None
    return ask("api-keys", {"label": "bench", "expiresAt": None, "scopes": ask("api-keys/scopes")})["rawApiKey"]
