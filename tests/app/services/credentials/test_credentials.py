import base64

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.platform.errors import Conflict
from app.platform.settings import Settings
from app.services.credentials.editing import CredentialEditor, NewCredential
from app.services.credentials.key_check import check_keys
from app.services.credentials.keyring import Keyring
from tests.support.cluster import environment, last_output
from tests.support.workflows import chain, node, webhook

SECRET = "hush-hush-0123"
OLD_KEY, NEW_KEY = (base64.b64encode(letter * 32).decode() for letter in (b"o", b"n"))


def create(server, name, type_name="httpHeaderAuth", data=None):
    data = data or {"name": "x-key", "value": SECRET}
    created = server.api("POST", "/credentials", {"name": name, "type": type_name, "data": data})
    assert created.status == 200, created.body
    return created.json["id"]


def publish_caller(server, path, reference, type_name="httpHeaderAuth"):
    """A workflow that calls another with the credential, and so learns the headers that it sent."""
    server.publish(chain(webhook(f"{path}-echo")))
    url = f"{server.url}/webhook/{path}-echo"
    parameters = {"method": "POST", "url": url, "authentication": "genericCredentialType", "genericAuthType": type_name}
    server.publish(chain(webhook(path), node("Call", "httpRequest", parameters, credentials={type_name: reference})))


def sent_key(server, path):
    return last_output(server.execution(server.call(path).execution_id))[0]["headers"]["x-key"]


def error_of(server, path):
    return server.execution(server.call(path).execution_id)["data"]["resultData"]["error"]["message"]


def test_a_credential_is_created_changed_and_deleted(server, shared_cluster):
    credential_id = create(server, "Shop")
    address = f"/credentials/{credential_id}"
    publish_caller(server, "life", {"id": credential_id})
    assert sent_key(server, "life") == SECRET

    assert server.api("PATCH", address, {"name": "Store"}).json["name"] == "Store"
    assert sent_key(server, "life") == SECRET
    server.api("PATCH", address, {"data": {"value": "second"}, "isPartialData": True})
    assert sent_key(server, "life") == "second"
    assert server.api("PATCH", address, {"data": {"value": "no name"}}).status == 400

    assert server.api("DELETE", address).json["id"] == credential_id
    assert [server.api(method, address).status for method in ("GET", "PATCH", "DELETE")] == [404] * 3
    assert "does not exist" in error_of(server, "life")
    query = "select type from onceward.events where stream = $1 order by seq"
    noted = shared_cluster.column(query, f"credential:{credential_id}")
    assert noted == ["credential.created", "credential.updated", "credential.updated", "credential.deleted"]


def test_an_export_from_elsewhere_finds_its_credential_by_name(server):
    create(server, "By name")
    publish_caller(server, "named", {"id": "\0 from elsewhere", "name": "By name"})
    assert sent_key(server, "named") == SECRET


def test_text_that_windows_saved_is_stored_as_typed(server, shared_cluster):
    data = '{"name": "x-key", "value": "schöne Grüße"}'
    body = f'{{"name": "Sent", "type": "httpHeaderAuth", "data": {data}}}'.encode("cp1252")
    assert server.api("POST", "/credentials", body).status == 200
    arguments = ["credentials", "create", "Piped", "--type", "httpHeaderAuth"]
    piped = CliRunner().invoke(cli, arguments, data.encode("cp1252"), environment(**shared_cluster.settings))
    assert piped.exit_code == 0, piped.exception
    for name in ("Sent", "Piped"):
        publish_caller(server, name, {"name": name})
        assert sent_key(server, name) == "schöne Grüße"


def test_the_list_has_pages(server):
    made = {create(server, f"Page {number}") for number in range(3)}
    listed, cursor = [], ""
    while cursor is not None:
        page = server.api("GET", f"/credentials?limit=2&cursor={cursor}").json
        listed, cursor = listed + [each["id"] for each in page["data"]], page["nextCursor"]
    assert made <= set(listed)
    assert len(listed) == len(set(listed))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"name": ""}, "name:"),
        ({"name": "a\0"}, "name:"),
        ({"type": "slackApi"}, "stands in"),
        ({"type": []}, "type:"),
        ({"data": SECRET}, "data:"),
        ({"data": {"tokn": SECRET}}, "data.tokn"),
        ({"data": {"token": [SECRET]}}, "data.token"),
        ({"type": "postgres", "data": {"sshTunnel": True}}, "data.sshTunnel"),
        ({"type": "oAuth2Api", "data": {"grantType": "authorizationCode"}}, "data.authUrl"),
    ],
)
def test_a_refusal_names_the_field_and_not_its_value(server, change, named):
    refused = server.api("POST", "/credentials", {"name": "Bad", "type": "httpBearerAuth", "data": {}} | change)
    assert refused.status == 400
    assert named in refused.json["message"]
    assert SECRET not in refused.json["message"]


def test_data_that_is_moved_to_another_row_does_not_open(server, shared_cluster):
    source, target = create(server, "Source"), create(server, "Target")
    copy = (
        "update onceward.credentials set sealed = (select sealed from onceward.credentials where id = $1) where id = $2"
    )
    shared_cluster.execute(copy, source, target)
    publish_caller(server, "moved", {"id": target})
    assert "is damaged" in error_of(server, "moved")


def test_a_secret_is_in_no_table_log_or_answer(cluster):
    server = cluster.start(outgoing_deny="127.0.0.0/8, ::1", log_level="debug")
    credential_id = create(server, "Query", "httpQueryAuth", {"name": "key", "value": SECRET})
    publish_caller(server, "denied", {"id": credential_id}, "httpQueryAuth")
    execution = server.execution(server.call("denied").execution_id)
    assert "outgoing calls to 127.0.0.1 are not allowed" in execution["data"]["resultData"]["error"]["message"]

    answers = [server.api("GET", path).json for path in ("/credentials", f"/credentials/{credential_id}")]
    tables = [cluster.rows(f"select * from onceward.{table}") for table in ("events", "credentials")]
    assert SECRET not in repr([execution, answers, tables, server.logged()])


def test_a_key_is_rotated(cluster):
    before = cluster.start(encryption_key=OLD_KEY)
    credential_id = create(before, "Rotated")
    with pytest.raises(AssertionError, match='wrong encryption key: the one that encrypted the credential "Rotated"'):
        cluster.start(encryption_key=NEW_KEY)
    during = cluster.start(encryption_key=NEW_KEY, old_encryption_keys=OLD_KEY)
    before.stop()
    publish_caller(during, "rotated", {"id": credential_id})
    assert sent_key(during, "rotated") == SECRET
    assert cluster.command("reencrypt", encryption_key=NEW_KEY).returncode == 1

    done = cluster.command("reencrypt", encryption_key=NEW_KEY, old_encryption_keys=f"{NEW_KEY}, {OLD_KEY}")
    assert (done.returncode, done.stdout) == (0, "Credentials encrypted anew: 1. Left under another key: 0.\n")
    assert sent_key(cluster.start(encryption_key=NEW_KEY), "rotated") == SECRET


async def test_the_first_key_is_the_databases_even_before_there_is_a_credential(world):
    log = (await world.peer()).log
    keyless, first, second = (Keyring(Settings(encryption_key=key)) for key in (None, OLD_KEY, NEW_KEY))
    await check_keys(log.database, keyless)
    await check_keys(log.database, first)
    for wrong in (keyless, second):
        with pytest.raises(Conflict, match="wrong encryption key"):
            await check_keys(log.database, wrong)
    with pytest.raises(Conflict, match="wrong encryption key"):
        await CredentialEditor(log, second).create(NewCredential.read({"name": "A", "type": "crypto", "data": {}}))

    await CredentialEditor(log, second).reencrypt()
    await check_keys(log.database, second)
    with pytest.raises(Conflict, match="wrong encryption key"):
        await check_keys(log.database, first)


def test_without_a_key_nothing_is_stored(cluster):
    refused = cluster.start(encryption_key="").api("POST", "/credentials", {"name": "A", "type": "crypto", "data": {}})
    assert (refused.status, "ONCEWARD_ENCRYPTION_KEY" in refused.json["message"]) == (409, True)
