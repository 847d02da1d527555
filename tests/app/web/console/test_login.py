import html
import http.client
import re
from contextlib import closing

import pytest

from app.web.console.pages import actions
from tests.support.cluster import API_KEY
from tests.support.console import Visitor, logged_in, words_of
from tests.support.waiting import DEADLINE_SECONDS
from tests.support.workflows import chain, fail, webhook

PAGES = ["", "/executions", "/executions/1", "/executions/retry", "/workflows", "/schedules", "/schedules/x"]
PAGES += ["/log", "/events/stream", "/instances"]
ACTIONS = ["/executions/retry"] + [
    "/".join("1" if part.startswith("{") else part for part in path.split("/"))
    for route in actions.ROUTES
    for path in route.paths
]


def new_key(server, name, read_only=False):
    created = server.api("POST", "/keys", {"name": name, "readOnly": read_only})
    assert created.status == 201, created.body
    return created.json["key"]


def is_sent_to_login(reply):
    return reply.status == 303 and reply.headers["location"].startswith("/console/login")


def test_every_page_and_action_needs_a_login(server):
    stranger = Visitor(server)
    stranger.cookies["onceward_session"] = "made-up"
    assert server.request("GET", "/").headers["location"] == "/console"
    assert [path for path in PAGES if not is_sent_to_login(stranger.get(path))] == []
    assert [path for path in ACTIONS if not is_sent_to_login(stranger.post(path, csrf=""))] == []


def test_a_login_leads_to_the_page_that_was_asked_for(server):
    visitor = Visitor(server)
    location = visitor.get("/executions?status=error").headers["location"].removeprefix("/console")
    assert 'name="next" value="/executions?status=error"' in visitor.page(location)
    assert visitor.act("/login", key=f" {API_KEY}\n", next="/executions?status=error") == "/executions?status=error"


@pytest.mark.parametrize("wanted", ["https://example.com", "@example.com", "/x\r\nSet-Cookie: a=b", "/é"])
def test_a_login_leads_nowhere_else(server, wanted):
    assert Visitor(server).act("/login", key=API_KEY, next=wanted) == ""


def test_a_wrong_key_gets_no_session(server):
    visitor = Visitor(server)
    reply = visitor.post("/login", key="wrong\x00")
    assert (reply.status, "That key is wrong" in reply.body.decode()) == (403, True)
    assert is_sent_to_login(visitor.get(""))


def test_the_cookie_is_kept_from_scripts_other_sites_and_webhooks(server):
    cookie = Visitor(server).post("/login", {"origin": "https://ops.example.com"}, key=API_KEY).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax", "Path=/console", "Secure"} <= set(cookie.split("; "))
    assert API_KEY not in cookie


def test_every_form_needs_its_own_sessions_token(server, visitor):
    for token in ("", "é", logged_in(server).token()):
        assert {visitor.post(path, csrf=token, key=API_KEY).status for path in [*ACTIONS, "/login", "/logout"]} == {403}
    assert visitor.post("/logout", {"sec-fetch-site": "same-site"}).status == 403


def test_every_answer_has_the_policy(server, visitor):
    for reply in (visitor.get(""), visitor.get("/nothing"), visitor.get("/static/icon.svg"), Visitor(server).get("")):
        assert reply.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self'; style-src")
    assert visitor.get("").headers["cache-control"] == "no-store"
    assert visitor.get("/nothing").status == 404


def test_a_read_only_key_is_offered_no_action_refused_each_and_sees_no_run_data(server):
    server.publish(chain(webhook("secretive"), fail("secret-error")))
    path = f"/executions/{server.call('secretive', {'card': 'secret-input'}).execution_id}"
    assert {"secret-error", '"secret-input"'} <= set(logged_in(server).text(path).split())
    reader = logged_in(server, new_key(server, "reader", read_only=True))
    for page in map(
        reader.page, ("", path, f"{path}?event=1", "/executions", "/executions/retry?since=1h", "/workflows")
    ):
        assert page.count('method="post"') == 1  # to log out
        assert "secret-" not in page
    for action in ACTIONS:
        reply = reader.post(action)
        assert (reply.status, "is read-only" in words_of(reply.body.decode())) == (403, True)
    assert reader.act("/logout") == "/login"


def test_a_session_holds_on_every_instance_until_it_or_its_key_ends(cluster):
    first, second = cluster.start("--role", "webhook"), cluster.start("--role", "webhook", api_key="rotated")
    revoked, left, expired = (logged_in(first, new_key(first, name)) for name in ("ann", "bob", "eve"))
    of_old_default = logged_in(first)
    for visitor in (revoked, left, expired, of_old_default):
        visitor.server = second
    assert [visitor.get("/log").status for visitor in (revoked, left, expired, of_old_default)] == [200, 200, 200, 303]

    assert first.api("DELETE", "/keys/ann").status == 200
    copied = dict(left.cookies)
    left.act("/logout")
    left.cookies = copied
    assert [visitor.get("/log").status for visitor in (revoked, left, expired)] == [303, 303, 200]
    cluster.advance_clock(12 * 3600)
    assert is_sent_to_login(expired.get("/log"))


def test_logging_out_ends_the_live_log(server):
    visitor = logged_in(server)
    source = html.unescape(re.search(r'data-source="(.*?)"', visitor.page("/log?type=workflow.saved"))[1])
    cookie = "; ".join(f"{name}={value}" for name, value in visitor.cookies.items())
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=DEADLINE_SECONDS)) as link:
        link.request("GET", source, headers={"cookie": cookie})
        stream = link.getresponse()
        visitor.act("/logout")
        workflow_id = server.create(chain(webhook("unseen")))
        assert (stream.status, workflow_id in stream.read().decode()) == (200, False)
