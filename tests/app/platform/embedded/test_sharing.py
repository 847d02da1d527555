import os
import signal
import stat
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from app.platform.embedded import embedded_postgres
from tests.app.platform.embedded.user import wait_until
from tests.support.postgres import query

STARTED_AT = "SELECT pg_postmaster_start_time()"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def is_running(data_dir):
    return (data_dir / "postgres/data/postmaster.pid").exists()


@pytest.fixture(params=["current user", "ordinary user"])
def place(request, data_dir, home):
    """A data directory, and the options of the user who owns it."""
    return (data_dir,) if request.param == "current user" else (home / "data", "--ordinary")


def test_the_server_is_durable_and_private_whatever_the_environment_says(data_dir, cluster, monkeypatch):
    for name, value in {"PGPORT": "1", "PGDATA": "/nonexistent", "PGUSER": "other", "LC_ALL": "xx_XX"}.items():
        monkeypatch.setenv(name, value)
    expected = {"fsync": "on", "synchronous_commit": "on", "server_encoding": "UTF8", "listen_addresses": ""}
    with embedded_postgres(data_dir) as url:
        assert {name: query(url, f"SHOW {name}") for name in expected} == expected
        for path in (data_dir, cluster.parent, cluster, cluster / ".s.PGSQL.5432"):
            assert stat.S_IMODE(path.stat().st_mode) == 0o700


@pytest.mark.parametrize("name", ["long " * 30, """a,b:c 'd' "e" $f %41 é&?#"""], ids=["long", "punctuation"])
def test_data_outlives_the_server_under_any_path(place, start_user, name):
    data_dir, *options = place
    data_dir /= name
    first = start_user(data_dir, *options)
    url = first.enter()
    query(url, "CREATE TABLE kept AS SELECT 'é' AS text")
    first.leave()
    assert not is_running(data_dir)
    assert not Path(parse_qs(urlsplit(url).query)["host"][0]).parent.exists()

    assert query(start_user(data_dir, *options).enter(), "TABLE kept") == "é"


def test_users_who_arrive_together_share_one_server_and_the_last_stops_it(place, start_user):
    users = [start_user(*place) for _ in range(3)]
    for user in users:
        user.proceed()
    urls = [user.hear() for user in users]
    (started_at,) = {query(url, STARTED_AT) for url in urls}

    for user, url in zip(users, urls, strict=True):
        assert query(url, STARTED_AT) == started_at
        user.leave()
    assert not is_running(place[0])


def test_users_who_leave_together_stop_the_server(data_dir, start_user):
    users = [start_user(data_dir) for _ in range(3)]
    for user in users:
        assert query(user.enter(), "SELECT 1") == 1
    for user in users:
        user.proceed()
    for user in users:
        user.leave()
    assert not is_running(data_dir)


def test_a_server_whose_starter_was_killed_is_adopted_and_then_stopped(place, start_user):
    starter, heir = start_user(*place), start_user(*place)
    started_at = query(starter.enter(), STARTED_AT)
    starter.kill()

    assert query(heir.enter(), STARTED_AT) == started_at
    heir.leave()
    assert not is_running(place[0])


def test_ctrl_c_does_not_reach_the_server(data_dir, start_user):
    user = start_user(data_dir)
    url = user.enter()
    os.killpg(user.process.pid, signal.SIGINT)
    assert user.hear() == "interrupted"
    assert query(url, "SELECT 1") == 1
    user.leave()
    assert not is_running(data_dir)


def test_an_error_in_the_block_passes_through_and_stops_the_server(data_dir):
    with pytest.raises(OSError, match="port is taken"), embedded_postgres(data_dir):
        raise OSError("port is taken")
    assert not is_running(data_dir)


def test_a_user_killed_during_initdb_does_not_spoil_the_next_start(data_dir, start_user):
    first, second = start_user(data_dir), start_user(data_dir)
    first.proceed()
    wait_until(lambda: any(data_dir.glob("postgres/*/PG_VERSION")))
    first.kill()

    assert query(second.enter(), "SELECT 1") == 1
    assert not (data_dir / "postgres/data.new").exists()


@as_root
def test_root_opens_no_directory_and_keeps_the_data_in_place(data_dir, cluster):
    data_dir.mkdir(mode=0o700)

    def permissions():
        return [(path.stat().st_mode, path.stat().st_uid) for path in (data_dir, *data_dir.parents)]

    before = permissions()
    with embedded_postgres(data_dir) as url:
        query(url, "CREATE TABLE kept ()")
        table = cluster / query(url, "SELECT pg_relation_filepath('kept')")
        assert table.stat().st_uid != 0
        assert table.resolve().is_relative_to(data_dir)
        assert permissions() == before


@as_root
def test_root_can_use_an_ordinary_users_directory_and_leave_it_usable(home, start_user):
    owner = start_user(home, "--ordinary")
    owner.enter()
    owner.leave()
    with embedded_postgres(home) as url:
        query(url, "CREATE TABLE kept AS SELECT 7")
    assert query(start_user(home, "--ordinary").enter(), "TABLE kept") == 7


@as_root
def test_another_user_is_refused_with_the_reason(open_folder, start_user):
    with embedded_postgres(open_folder):
        refusal = start_user(open_folder, "--ordinary").enter()
    assert "Permission denied" in refusal
    assert "Run as that directory's owner" in refusal
