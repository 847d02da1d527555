import re

import msgspec
import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from app.platform.errors import Forbidden
from app.services.access import DEFAULT, GRANTS
from app.web import permissions
from app.web.console.site import behind_login
from engine import protocol
from tests.support.console import Visitor, logged_in
from tests.support.workflows import called, chain, fail, webhook

YEARLY = {"kind": "cron", "expression": "0 9 1 1 *", "timezone": "UTC"}
SOCKET = "GET /workers/connect"
NOTHING = {"execution_id": "999999", "version_id": "00000000-0000-4000-8000-000000000000"}


def new_key(server, role, **more):
    name = f"{role}-{len(server.api('GET', '/keys').json['data'])}"
    created = server.api("POST", "/keys", {"name": name, "role": role, **more})
    assert created.status == 201, created.body
    return created.json["key"]


def using(server, key):
    return lambda method, path, body=None: server.api(method, path, body, {"x-n8n-api-key": key})


def socket_of(server, key):
    url = f"{server.url.replace('http', 'ws')}/api/v1/workers/connect"
    return connect(url, additional_headers={"x-n8n-api-key": key}, proxy=None)


def filled(route, names):
    """An invalid cursor keeps a stream from staying open."""
    method, path = route.split()
    path = re.sub(r"{(\w+)}", lambda found: (NOTHING | names).get(found[1], "nothing"), path)
    return method, path + ("?cursor=x" if path.endswith("/stream") else "")


@pytest.fixture(scope="module")
def api_routes(server):
    paths = server.request("GET", "/api/v1/openapi.json").json["paths"]
    return [
        f"{method.upper()} {path.removeprefix('/api/v1')}"
        for path, methods in paths.items()
        for method in methods
        if path.startswith("/api/v1")
    ]


@pytest.fixture(scope="module")
def console_routes():
    return [
        f"{method} {re.sub(r':[a-z]+}', '}', path)}"
        for handler in behind_login()
        for path in handler.paths
        for method in handler.http_methods
    ]


@pytest.fixture(scope="module")
def refused(server, api_routes, console_routes):
    """Tries every route with a key, and gives those that answer 403. It names only what does not exist, or `names`."""

    def walk(key, /, has_console=True, **names):
        api = using(server, key)
        statuses = [(route, api(*filled(route, names)).status) for route in api_routes]
        try:
            with socket_of(server, key):
                statuses.append((SOCKET, 101))
        except InvalidStatus as refusal:
            statuses.append((SOCKET, refusal.response.status_code))
        if has_console:
            visitor = logged_in(server, key)
            token = visitor.token()
            for route in sorted(console_routes, key="POST /logout".__eq__):
                method, path = filled(route, names)
                statuses.append(
                    (route, (visitor.get(path) if method == "GET" else visitor.post(path, csrf=token)).status)
                )
        assert [each for each in statuses if each[1] >= 500 or each[1] == 401] == []
        forbidden = {route for route, status in statuses if status == 403}
        assert [each for each in statuses if each[0] in forbidden and each[1] != 403] == []  # the two sites agree
        return forbidden

    return walk


def test_the_table_has_every_route_and_no_other(api_routes, console_routes):
    assert {*api_routes, *console_routes, SOCKET} == set(permissions.NEEDS)


async def test_a_route_that_the_table_lacks_is_closed_even_to_an_admin():
    with pytest.raises(Forbidden, match="GET /new is closed"):
        await permissions.admit(None, DEFAULT, "GET /new", {})


@pytest.mark.parametrize("role", ["viewer", "operator", "developer", "admin"])
def test_each_role_is_refused_exactly_what_the_table_says(server, refused, role):
    forbidden = refused(new_key(server, role))
    assert forbidden == {route for route, needed in permissions.NEEDS.items() if needed not in GRANTS[role]}
    changes = {route for route in permissions.NEEDS if not route.startswith("GET")}
    managing = {route for route in changes if re.search(" /(keys|credentials)", route)}
    ladder = ["POST /executions/{execution_id}/retry", "POST /workflows/{workflow_id}/publish", "POST /keys"]
    assert [route for route in ladder if route not in forbidden] == ladder[: list(GRANTS).index(role)]
    assert role == "admin" or managing <= forbidden
    assert role != "viewer" or changes - forbidden == {"POST /logout", "POST /schedules/preview"}


@pytest.mark.parametrize(("role", "allowed"), [("worker", {SOCKET, "PUT /functions"}), ("sender", {"POST /messages"})])
def test_a_worker_and_a_sender_can_do_nothing_else(server, refused, api_routes, role, allowed):
    key = new_key(server, role)
    assert {*api_routes, SOCKET} - refused(key, has_console=False) == allowed
    assert Visitor(server).post("/login", key=key).status == 403


@pytest.fixture(scope="module")
def teams(server):
    """Three workflows, each with a failed execution and a schedule."""
    found = {}
    for name in ("ours", "shared", "theirs"):
        workflow_id = server.publish(chain(webhook(name), fail(), name=f"{name}-flow"))
        server.api("POST", "/schedules", {"name": name, "schedule": YEARLY, "target": {"workflowId": workflow_id}})
        found[name] = {"workflow_id": workflow_id, "execution_id": server.call(name).execution_id, "key": name}
    return found


def test_a_limited_key_is_refused_every_route_that_names_another_workflow(server, refused, teams):
    forbidden = refused(new_key(server, "developer", workflows=[teams["ours"]["workflow_id"]]), **teams["theirs"])
    assert {route for route in permissions.NEEDS if "{" in route} - forbidden == {"GET /node-types/{type_name}"}
    assert {"POST /workflows", "POST /messages", "POST /schedules/cancel", "GET /keys", "GET /instances"} <= forbidden


def test_a_limited_key_lists_and_acts_on_its_own_workflows_only(server, teams):
    ours, shared, theirs = (teams[name]["workflow_id"] for name in ("ours", "shared", "theirs"))
    key = new_key(server, "operator", workflows=[ours, shared])
    api, visitor = using(server, key), logged_in(server, key)
    assert {each["id"] for each in api("GET", "/workflows").json["data"]} == {ours, shared}
    assert [each["name"] for each in api("GET", "/schedules").json["data"]] == ["ours", "shared"]
    first = api("GET", "/executions?limit=1").json
    second = api("GET", f"/executions?limit=1&cursor={first['nextCursor']}").json
    assert ([each["data"][0]["workflowId"] for each in (first, second)], second["nextCursor"]) == ([shared, ours], None)
    planned = api("POST", "/executions/retry", {"since": "2020-01-01T00:00:00Z", "dryRun": True}).json["data"]
    assert [each["workflowId"] for each in planned] == [ours, shared]
    events = api("GET", f"/events?executionId={teams['ours']['execution_id']}").json["data"]
    assert {each["workflowId"] for each in events} == {ours}
    for path in ("/events", f"/events?workflowId={theirs}", f"/events?executionId={teams['theirs']['execution_id']}"):
        assert api("GET", path).status == 403
    for path in ("/workflows", "/executions", "/executions/retry?since=1h", "/schedules", "/schedules/new"):
        assert ("ours-flow" in (text := visitor.text(path)) or "ours" in text.split(), "theirs" in text) == (
            True,
            False,
        )
    assert "theirs" not in visitor.text(f"/executions?q={teams['theirs']['execution_id']}")

    for target in ({"workflowId": theirs}, {"http": {"url": "http://127.0.0.1:1/"}}):
        assert api("POST", "/schedules", {"name": "new", "schedule": YEARLY, "target": target}).status == 403
        assert api("PATCH", "/schedules/ours", {"target": target}).status == 403
    assert api("PATCH", "/schedules/ours", {"target": {"workflowId": shared}}).status == 200


def test_an_operator_neither_publishes_nor_sends_a_credential_by_way_of_a_schedule(server):
    api = using(server, new_key(server, "operator"))
    call = {"url": "http://127.0.0.1:1/"}
    targets = {"workflowId": server.create(chain(called()))}, {"http": call | {"credentialId": "bank"}}, {"http": call}
    made = [api("POST", "/schedules", {"name": "call", "schedule": YEARLY, "target": each}) for each in targets]
    assert [each.status for each in made] == [403, 403, 201]


def test_a_limited_worker_publishes_and_serves_only_its_own_functions(server):
    key = new_key(server, "worker", workflows=["bill"])
    publish = using(server, key)
    assert [
        publish("PUT", "/functions", {"functions": [{"name": each, "inputSchema": {}, "outputSchema": {}}]}).status
        for each in ("bill", "pay")
    ] == [
        200,
        403,
    ]
    with socket_of(server, key) as socket:
        socket.send(msgspec.json.encode([protocol.Hello(protocol.VERSION, "worker", 1, ["bill", "pay"])]))
        with pytest.raises(ConnectionClosedError, match="limited to the workflows bill"):
            socket.recv()


@pytest.mark.parametrize(
    "body",
    [{"role": "admin", "readOnly": True}, {"workflows": ["a"]}, {"role": "viewer", "workflows": []}, {"role": "owner"}],
)
def test_a_key_that_could_be_more_than_was_meant_is_refused(server, body):
    assert server.api("POST", "/keys", {"name": "unclear", **body}).status == 400


def test_keys_from_before_roles_are_admins_and_viewers_and_that_release_takes_no_other_for_an_admin(
    server, shared_cluster
):
    shared_cluster.execute("insert into onceward.api_keys values ('old-full', 'a', false), ('old-reader', 'b', true)")
    assert shared_cluster.command("keys", "create", "ann", "--role", "developer", "--workflow", "bill").returncode == 0
    keys = {
        each["name"]: (each["role"], each["readOnly"], each["workflows"])
        for each in server.api("GET", "/keys").json["data"]
    }
    assert [keys[name] for name in ("old-full", "old-reader", "ann")] == [
        ("admin", False, None),
        ("viewer", True, None),
        ("developer", False, ["bill"]),
    ]
    assert shared_cluster.column("select read_only from onceward.api_keys where name = 'ann'") == [True]
