import json

import pytest

from app.platform.errors import BadInput
from app.platform.settings import Settings
from app.services.credentials.keyring import Keyring
from tests.app.cli.test_file_commands import command
from tests.support.oauth2 import SIGNED_IN

# As n8n 2.41 exported it, under this key.
N8N_KEY = "VchcmRp8bM2AG7i3vVhrl7ekX/kfhvm8"
ENCRYPTED = {
    "id": "Ab3dEf6hIj9lMn0p",
    "name": "Bank",
    "description": None,
    "data": "U2FsdGVkX1+poQZ1ZkiJvy9wgRe0IsPdrgAY9z7VKxOZGpRzlmtJjqI7EszcnqLgVAygyLX2q9Nrucvl8CZuMw==",
    "type": "httpHeaderAuth",
    "isManaged": False,
}
CLIENT = {"site": "https://shop.example", "clientId": "id", "clientSecret": "hush"}
SHOP = {"id": 7, "name": "Shop", "type": "shopOAuth2Api", "data": CLIENT | {"oauthTokenData": SIGNED_IN}}


@pytest.fixture
def run(shared_cluster, shop, tmp_path):
    def run(*arguments, files=()):
        for number, content in enumerate(files):
            (tmp_path / f"{number}.json").write_text(json.dumps(content), "utf-8-sig")
        return command("credentials", *arguments, **shared_cluster.settings, packages_dir=shop)

    shared_cluster.execute("delete from onceward.credentials")
    return run


@pytest.fixture
def stored(shared_cluster):
    keyring = Keyring(Settings(encryption_key=shared_cluster.settings["encryption_key"]))
    return lambda: {row["id"]: keyring.open(row) for row in shared_cluster.rows("table onceward.credentials")}


@pytest.mark.parametrize("key_file", [f"{N8N_KEY}\r\n", json.dumps({"encryptionKey": N8N_KEY})])
def test_an_encrypted_export_is_read_with_n8ns_key(run, stored, tmp_path, key_file):
    (tmp_path / "config").write_text(key_file)
    done = run("import", tmp_path / "0.json", "--n8n-key", tmp_path / "config", files=[[ENCRYPTED]])
    assert done.stdout == 'Created Ab3dEf6hIj9lMn0p "Bank".\n'
    assert stored() == {"Ab3dEf6hIj9lMn0p": {"name": "x-key", "value": "schöne Grüße"}}


def test_nothing_is_stored_unless_all_can_be_or_the_rest_is_skipped(run, stored, tmp_path):
    (tmp_path / "key").write_text("another key")
    export = [SHOP, ENCRYPTED, {"name": "Chat", "type": "slackApi", "data": {}}, 5]
    arguments = "import", tmp_path, "--n8n-key", tmp_path / "key"
    with pytest.raises(BadInput, match="nothing was imported; --skip-invalid imports the other 1"):
        run(*arguments, files=[export])
    assert stored() == {}
    bank, chat, last = run(*arguments, "--skip-invalid").stderr.splitlines()
    assert bank.endswith('"Bank": data: was not encrypted with the key that --n8n-key names')
    assert ("`onceward packages install n8n`" in chat, "entry 4" in last) == (True, True)
    assert stored() == {"7": SHOP["data"]}


def test_importing_again_undoes_neither_a_refresh_nor_a_change(run, stored, tmp_path):
    without_id = {"name": "Key", "type": "shopApi", "data": {"key": "old", "retired": "x"}}
    created = run("import", tmp_path, files=[SHOP, without_id]).stdout
    assert created.endswith('"Key"; without retired, which its type does not have.\n')
    refreshed = {"access_token": "newer", "refresh_token": "newer"}
    for name, data in {"Shop": {"oauthTokenData": refreshed}, "Key": {"key": "new"}}.items():
        (tmp_path / "data").write_text(json.dumps(data))
        run("update", name, "--data", tmp_path / "data")
    before = stored()

    assert [line.split()[0] for line in run("import", tmp_path).stdout.splitlines()] == ["Unchanged", "Kept"]
    assert stored() == before
    run("import", tmp_path, "--replace", files=[SHOP | {"data": SHOP["data"] | {"clientSecret": "rotated"}}])
    after = stored()
    assert after.pop("7") == CLIENT | {"clientSecret": "rotated", "oauthTokenData": refreshed}
    assert list(after.values()) == [{"key": "old"}]


def test_two_that_differ_cannot_share_an_id(run, tmp_path):
    with pytest.raises(BadInput, match='"Shop" and "Other" differ'):
        run("import", tmp_path, files=[[SHOP, SHOP | {"name": "Other"}]])


def test_the_fields_of_a_type_are_listed(run):
    lines = [" ".join(line.split()) for line in run("fields", "shopApi").stdout.splitlines()]
    assert 'mode "key" Mode (key, login)' in lines
    assert "name required The header's name." in " ".join(run("fields", "httpHeaderAuth").stdout.split())


def test_a_broken_file_is_not_quoted(run, tmp_path):
    (tmp_path / "broken.json").write_text('[{"data": {"token": hush}}]')
    with pytest.raises(BadInput, match=r"not valid JSON: .* column 21 \(char 20\)$"):
        run("import", tmp_path)
