import ssl
from urllib.parse import parse_qsl, urlsplit

import pytest

from scheduler.database.url import DatabaseUrl


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("postgres://me@db/app", [("db", None)]),
        ("postgresql+asyncpg://me:p@ss#1@a:1,b,[::1]:3/app", [("a", 1), ("b", None), ("::1", 3)]),
        ("jdbc:postgresql://db:6432/app?user=me", [("db", 6432)]),
        ("postgresql://me@/app?host=a,b&port=1,2", [("a", 1), ("b", 2)]),
        ("postgresql://%2Frun%2Fpostgresql/app", [("/run/postgresql", None)]),
        ("postgresql:///app", [(None, None)]),
    ],
)
def test_hosts(url, hosts):
    assert DatabaseUrl.parse(url).hosts == hosts


@pytest.mark.parametrize("password", ["p@ss#:1", "p%40ss%23%3A1"])
def test_a_password_is_read_with_or_without_escapes(password):
    assert urlsplit(DatabaseUrl.parse(f"postgres://me:{password}@db/app").dsn).password == "p%40ss%23%3A1"


@pytest.mark.parametrize("query", ["sslmode=require&channel_binding=require", "sslrootcert=system", "ssl=true"])
def test_what_asks_for_a_trusted_peer_checks_its_certificate(query, tmp_path, monkeypatch):
    (tmp_path / "roots").touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, str(tmp_path / "roots"))
    options = dict(parse_qsl(urlsplit(DatabaseUrl.parse(f"postgres://db/app?{query}").dsn).query))
    assert options == {"sslmode": "verify-full", "sslrootcert": str(tmp_path / "roots"), "application_name": "onceward"}


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("'postgres://me:secret@db/app'", "without quotes"),
        ("host=db password=secret", "must look like postgresql://"),
        ("postgres://me:12/secret@db/app", "%2F"),
        ("postgres://me:secret?@db/app", "%3F"),
        ("postgres://me:secret@db:99999/app", "a port"),
        ("postgres://me:secret@db/app?connect_timeout=soon", "connect_timeout"),
        ("postgres://me:secret@db/app?gssencmode=require", "gssencmode"),
        ("postgres://me:secret@db/app?sslrootcert=/no/such.crt", "cannot read /no/such.crt"),
    ],
)
def test_a_bad_url_gets_its_cause_and_keeps_its_password(url, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        DatabaseUrl.parse(url)
    assert "secret" not in str(refusal.value)
