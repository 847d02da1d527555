import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest

from engine.http.authorization_code import authorization_url
from tests.support.cluster import ROOT, environment, spawn
from tests.support.console import Visitor, logged_in, words_of
from tests.support.oauth2 import provider_beside, publish_user

CALLBACK = "/rest/oauth2-credential/callback"


@pytest.fixture(scope="module")
def server(shared_cluster, shop_directory):
    return shared_cluster.start(packages_dir=shop_directory)


@pytest.fixture
def provider(shared_cluster):
    with provider_beside(shared_cluster) as provider:
        yield provider


class _Staying(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


def way_back(url):
    """Where the provider sends the browser once its user has agreed."""
    with pytest.raises(urllib.error.HTTPError) as redirect:
        urllib.request.build_opener(_Staying).open(url)
    with redirect.value as answer:
        return answer.headers["location"]


def come_back(visitor, query):
    redirected = visitor.server.request("GET", f"{CALLBACK}?{query}")
    return visitor.get(redirected.headers["location"].removeprefix("/console"))


def begin(server, credential_id):
    return urlsplit(way_back(server.api("POST", f"/credentials/{credential_id}/sign-in").json["url"])).query


def failure_of(server, path):
    return server.execution(server.call(path).execution_id)["data"]["resultData"]["error"]["message"]


@contextmanager
def command(cluster, *arguments, **settings):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = environment(**cluster.settings | settings)
    with spawn(["credentials", "sign-in", *arguments], cwd=ROOT, env=env, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_sign_in_works_once_and_leaves_no_secret_in_the_database(server, provider, shared_cluster):
    credential_id = publish_user(server, provider, "once")
    assert f"credentials sign-in {credential_id}" in failure_of(server, "once")
    query = begin(server, credential_id)
    assert "is ready" in words_of(come_back(Visitor(server), query).body.decode())
    assert come_back(Visitor(server), query).status == 410
    assert server.call("once").json == {"with": 1}
    provider.expire()
    assert server.call("once").json == {"with": 2}

    stored = repr([shared_cluster.rows(f"table onceward.{name}") for name in ("events", "credentials", "sign_ins")])
    secrets = ["access-", "refresh-", "hush-secret", *dict(parse_qsl(query)).values()]
    assert [each for each in secrets if each in stored + server.output] == []


def test_a_packaged_type_signs_in_at_the_addresses_that_its_defaults_give(server, provider):
    data = {"site": f"{provider.server.url}/", "clientId": "id", "clientSecret": "hush"}
    created = server.api("POST", "/credentials", {"name": "Shop", "type": "shopOAuth2Api", "data": data})
    assert come_back(Visitor(server), begin(server, created.json["id"])).status == 200
    assert f"{created.json['id']} shopOAuth2Api Signed in" in logged_in(server).text("/credentials")
    assert "site" in server.api("GET", "/credentials/schema/shopOAuth2Api").json["required"]
    assert server.api("GET", "/credentials/schema/none").status == 404


def test_a_code_is_of_no_use_with_the_state_of_another_sign_in(server, provider):
    credential_id = publish_user(server, provider, "swapped")
    first, second = (dict(parse_qsl(begin(server, credential_id))) for _ in range(2))
    assert come_back(Visitor(server), f"code={first['code']}&state=unknown").status == 410
    refused = come_back(Visitor(server), f"code={first['code']}&state={second['state']}")
    assert (refused.status, "invalid_grant" in refused.body.decode()) == (409, True)


def test_a_sign_in_that_is_declined_or_late_keeps_the_token(server, provider, shared_cluster):
    credential_id = publish_user(server, provider, "kept")
    come_back(Visitor(server), begin(server, credential_id))
    declined = come_back(Visitor(server), f"{begin(server, credential_id)}&error=access_denied")
    assert "did not grant access (access_denied)" in declined.body.decode()
    late = begin(server, credential_id)
    shared_cluster.advance_clock(15 * 60)
    assert come_back(Visitor(server), late).status == 410
    assert server.call("kept").json == {"with": 1}


def test_one_from_the_console_is_finished_only_with_the_key_that_began_it(server, provider):
    credential_id, owner = publish_user(server, provider, "bound"), logged_in(server)
    other, reader = (
        logged_in(server, server.api("POST", "/keys", {"name": name, "readOnly": name == "reader"}).json["key"])
        for name in ("other", "reader")
    )
    assert reader.post(f"/credentials/{credential_id}/sign-in").status == 403
    page = owner.post(f"/credentials/{credential_id}/sign-in").body.decode()
    query = urlsplit(way_back(words_of(page.partition('primary" href="')[2].partition('"')[0]))).query
    assert come_back(Visitor(server), query).headers["location"].startswith("/console/login")
    assert come_back(other, query).status == 403
    assert come_back(owner, query).headers["location"] == "/console/credentials"
    assert "You are signed in" in owner.text("/credentials")


@pytest.mark.parametrize(
    ("data", "cause"),
    [({"grantType": "clientCredentials"}, "not of an OAuth2 grant"), ({"authUrl": "javascript:1"}, "needs an authUrl")],
)
def test_a_credential_that_cannot_be_signed_in_to_says_why(server, provider, data, cause):
    refused = server.api("POST", f"/credentials/{publish_user(server, provider, *data, **data)}/sign-in")
    assert (refused.status, cause in refused.json["message"]) == (409, True)


def test_the_command_ends_when_a_server_has_taken_the_way_back(server, provider, shared_cluster):
    publish_user(server, provider, "served")
    with command(shared_cluster, "served", public_url=server.url) as process:
        process.stdin.close()
        back = way_back(process.stdout.readline().strip())
        assert back.startswith(server.url + CALLBACK)
        come_back(Visitor(server), urlsplit(back).query)
        assert process.wait() == 0
    assert server.call("served").json == {"with": 1}


def test_the_command_takes_a_pasted_address_instead(server, provider, shared_cluster):
    publish_user(server, provider, "pasted")
    with command(shared_cluster, "pasted", "--redirect-uri", "https://nobody.example/back") as process:
        back = way_back(process.stdout.readline().strip())
        printed, notes = process.communicate(f"something else\n {back}\r\n")
    assert (printed, "that is not the address" in notes) == ('Signed in. The credential "pasted" is ready.\n', True)
    assert server.call("pasted").json == {"with": 1}


def test_the_address_has_the_credentials_parameters_and_the_challenge_of_rfc_7636():
    client = {
        "authUrl": "https://example.com/in?tenant=a",
        "clientId": "id",
        "scope": "read write",
        "authQueryParameters": "?access_type=offline&state=fixed",
    }
    url = authorization_url(client, "https://here/back", "s", "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk")
    assert dict(parse_qsl(urlsplit(url).query)) == {
        "tenant": "a",
        "scope": "read write",
        "access_type": "offline",
        "response_type": "code",
        "client_id": "id",
        "redirect_uri": "https://here/back",
        "state": "s",
        "code_challenge_method": "S256",
        "code_challenge": "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM",
    }
