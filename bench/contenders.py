"""What takes a turn under load, and the rule for all of them: a call counts if it is right and on record."""

import http.client
import json
import secrets
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import contextmanager, suppress
from typing import NamedTuple

from bench.load import Answer, closed_loop
from bench.workloads import Workload
from tests.support.cluster import API_KEY
from tests.support.postgres import query

SUCCEEDED = "select id from onceward.executions where id = any ($1::text[]::bigint[]) and status = 'success'"

_PUBLISH_SECONDS = 30
_LOOK_AGAIN_SECONDS = 0.5


class Contender(NamedTuple):
    name: str
    workload: Workload
    urls: list[str]
    stored: Callable[[list[Answer]], list[Answer]]  # those whose executions are on record as successes
    pids: tuple[int, ...] = ()
    database_url: str = ""
    warm_up: float = 0.5  # in turns

    def counted(self, loop=closed_loop, **size):
        return self.on_record(loop(self.urls, self.workload, **size))

    def on_record(self, load):
        """An execution can end after its answer, so this looks again for as long as more turn up."""
        earlier, stored = None, self.stored(load.answers)
        while stored not in (load.answers, earlier):
            time.sleep(_LOOK_AGAIN_SECONDS)
            earlier, stored = stored, self.stored(load.answers)
        if not stored:
            wrong = load.last_wrong and f". The last wrong one got {load.last_wrong}"
            raise SystemExit(
                f"{self.name}: of {load.sent} calls, {len(load.answers)} were right and none is stored{wrong}"
            )
        return load._replace(answers=stored)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn a POST into a GET, and send the key wherever it leads."""

    def redirect_request(self, *_):
        return None


class Api(NamedTuple):
    """The routes that Onceward and n8n have in common."""

    url: str
    key: str

    def __call__(self, method, path, body=None):
        headers = {"x-n8n-api-key": self.key, "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        url = f"{self.url}/api/v1{path}"
        try:
            request = urllib.request.Request(url, data, headers, method=method)
            with urllib.request.build_opener(_NoRedirects).open(request, timeout=120) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as refusal:
            raise SystemExit(f"{method} {url} gave {refusal.code}: {_reason(refusal)}") from None
        except json.JSONDecodeError:
            raise SystemExit(f"{method} {url} gave no JSON. Is that Onceward's address?") from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise SystemExit(f"{method} {url} failed: {getattr(error, 'reason', error)}") from None

    @contextmanager
    def published(self, workload, *, delete=False, **settings):
        """Gives the workflow's id and its webhook's path, once that answers."""
        name = f"bench-{workload.name}-{secrets.token_hex(4)}"
        document, path = workload.workflow(name) | {"name": name}, f"/webhook/{name}{workload.path_suffix}"
        document["settings"] |= settings
        if workload.credential:
            stored = self("POST", "/credentials", workload.credential | {"name": name})
            document["nodes"][-1]["credentials"] = {stored["type"]: {"id": stored["id"], "name": name}}
        workflow_id = self("POST", "/workflows", document)["id"]
        try:
            self("POST", f"/workflows/{workflow_id}/activate", {})
            _wait_for_right_answer(self.url + path, workload)
            yield workflow_id, path
        finally:
            if delete:
                self("POST", f"/workflows/{workflow_id}/deactivate", {})
                self("DELETE", f"/workflows/{workflow_id}")


def _reason(refusal):
    with refusal:
        if location := refusal.headers["location"]:
            return f"it redirects to {location}, and redirects are not followed"
        if refusal.code == 404 or refusal.headers.get_content_type() == "text/html":
            return f"{refusal.reason}. Is that Onceward's address, without /api/v1 or /console?"
        text = refusal.read(500).decode(errors="replace")
    with suppress(ValueError, KeyError, TypeError):
        return json.loads(text)["message"]
    return text


def _wait_for_right_answer(url, workload):
    deadline = time.monotonic() + _PUBLISH_SECONDS
    while not (load := closed_loop([url], workload, callers=1, calls=1)).answers:
        if time.monotonic() > deadline:
            raise SystemExit(f"{url} does not give the right answer, but {load.last_wrong}")
        time.sleep(0.5)


def stored_by_id(database_url, statement):
    """`statement` selects those of the ids in $1 that are on record."""

    def stored(answers):
        ids = [answer.execution_id for answer in answers]
        found = set(query(database_url, f"select array({statement})::text[]", ids))
        return [answer for answer in answers if answer.execution_id in found]

    return stored


@contextmanager
def onceward(cluster, servers, workload, name="Onceward", **settings):
    with Api(servers[0].url, API_KEY).published(workload, **settings) as (_, path):
        urls, pids = [server.url + path for server in servers], tuple(server.process.pid for server in servers)
        yield Contender(name, workload, urls, stored_by_id(cluster.database_url, SUCCEEDED), pids, cluster.database_url)


@contextmanager
def deployment(api, workload):
    """Somebody's own Onceward, which is known through its API alone and is left without the workflow."""
    succeeded = set()

    def stored(answers):
        first = f"/executions?workflowId={workflow_id}&status=success&limit=250"
        page = first
        while page:
            listed = api("GET", page)
            new = {execution["id"] for execution in listed["data"]} - succeeded
            succeeded.update(new)
            page = new and listed["nextCursor"] and f"{first}&cursor={listed['nextCursor']}"
        return [answer for answer in answers if answer.execution_id in succeeded]

    with api.published(workload, delete=True) as (workflow_id, path):
        yield Contender("Onceward", workload, [api.url + path], stored)
