import os
import signal
import subprocess

import pytest

from app.platform.embedded import EmbeddedPostgresError, embedded_postgres
from app.platform.embedded.account import Account
from app.platform.embedded.binaries import find_binaries_for
from app.platform.embedded.locks import is_locked, locked
from tests.app.platform.embedded.user import wait_until
from tests.support.postgres import query


def server_pid(cluster):
    return int((cluster / "postmaster.pid").read_text().split()[0])


def crash(cluster):
    os.kill(server_pid(cluster), signal.SIGKILL)
    wait_until(lambda: not is_locked(cluster))


@pytest.fixture(autouse=True)
def _unwatched(monkeypatch):
    """A server that a test has killed stays down."""
    monkeypatch.setattr("app.platform.embedded.sharing._WATCH_SECONDS", 3600)


@pytest.fixture
def stopped(data_dir):
    with embedded_postgres(data_dir) as url:
        query(url, "CREATE TABLE kept AS SELECT 7")


@pytest.fixture
def bystander():
    """An unrelated process of Postgres's account, which Postgres itself would take for a running server."""
    with Account.for_new_cluster().spawn(["sleep", "600"], output=subprocess.DEVNULL) as process:
        yield process
        process.kill()


def hand_pid_to(process, cluster):
    for path in (cluster / "postmaster.pid", cluster / ".s.PGSQL.5432.lock"):
        _, rest = path.read_text().split("\n", 1)
        path.write_text(f"{process.pid}\n{rest}")


def test_the_next_user_revives_a_killed_server_for_everyone(data_dir, cluster):
    with embedded_postgres(data_dir) as url:
        query(url, "CREATE TABLE kept AS SELECT 7")
        os.kill(server_pid(cluster), signal.SIGKILL)
        wait_until(lambda: refuses(url))
        with embedded_postgres(data_dir):
            pass
        assert query(url, "TABLE kept") == 7


def test_a_user_that_stays_revives_a_killed_server(data_dir, cluster, monkeypatch):
    monkeypatch.setattr("app.platform.embedded.sharing._WATCH_SECONDS", 0.01)
    with embedded_postgres(data_dir) as url:
        query(url, "CREATE TABLE kept AS SELECT 7")
        os.kill(server_pid(cluster), signal.SIGKILL)
        wait_until((cluster.parent / "server.log.previous").exists)
        with embedded_postgres(data_dir):  # only to wait until it is ready
            assert query(url, "TABLE kept") == 7


def refuses(url):
    try:
        query(url, "SELECT 1")
    except Exception as error:  # a dying server fails in many ways before it is gone
        return isinstance(error, ConnectionRefusedError)
    return False


def test_a_reused_pid_is_neither_signalled_nor_taken_for_the_server(data_dir, cluster, bystander):
    with embedded_postgres(data_dir) as url:
        query(url, "CREATE TABLE kept AS SELECT 7")
        crash(cluster)
        hand_pid_to(bystander, cluster)
    with embedded_postgres(data_dir) as url:
        assert query(url, "TABLE kept") == 7
    assert bystander.poll() is None


def test_a_pid_file_emptied_by_a_power_cut_is_no_obstacle(stopped, data_dir, cluster):
    (cluster / "postmaster.pid").touch()
    with embedded_postgres(data_dir) as url:
        assert query(url, "TABLE kept") == 7


def test_a_server_that_is_stopping_is_waited_for_and_started_again(data_dir, cluster):
    with embedded_postgres(data_dir):
        old = server_pid(cluster)
        os.kill(old, signal.SIGINT)
        wait_until(lambda: not is_marked_ready(cluster))
        with embedded_postgres(data_dir) as url:
            assert query(url, "SELECT 1") == 1
            assert server_pid(cluster) != old


def is_marked_ready(cluster):
    try:
        return (cluster / "postmaster.pid").read_text().split()[-1] == "ready"
    except FileNotFoundError:
        return False


def test_a_server_started_by_hand_on_another_socket_is_left_alone(stopped, data_dir, cluster, home):
    account = Account.owning(cluster)
    os.chown(home, account.uid, account.gid)
    postgres = find_binaries_for(cluster, account).directory / "postgres"
    descriptor = os.open(cluster, os.O_RDONLY)
    command = [postgres, "-D", account.path_to(cluster, descriptor), "-k", home]
    with account.spawn(command, output=subprocess.DEVNULL, keep=[descriptor]) as by_hand:
        os.close(descriptor)
        try:
            wait_until((home / ".s.PGSQL.5432").exists)
            wait_until(lambda: is_marked_ready(cluster))
            with pytest.raises(EmbeddedPostgresError, match="Is another postmaster"), embedded_postgres(data_dir):
                pass
            assert query(f"postgresql://onceward@/postgres?host={home}&port=5432", "TABLE kept") == 7
        finally:
            by_hand.send_signal(signal.SIGINT)


def test_a_failed_start_quotes_the_log(stopped, data_dir, cluster):
    with (cluster / "postgresql.conf").open("a") as configuration:
        configuration.write("shared_bufers = 1GB\n")
    with pytest.raises(EmbeddedPostgresError, match=r"(?s)server\.log.*shared_bufers"), embedded_postgres(data_dir):
        pass


def test_a_server_that_never_answers_is_given_up_on(data_dir, cluster, monkeypatch):
    monkeypatch.setattr("app.platform.embedded.server.PATIENCE_SECONDS", 0)
    cluster.mkdir(parents=True)
    with locked(cluster), pytest.raises(EmbeddedPostgresError, match="within 0 s"), embedded_postgres(data_dir):
        pass


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_cluster_restored_as_root_names_the_fix(data_dir, cluster):
    cluster.mkdir(parents=True)
    with pytest.raises(EmbeddedPostgresError, match="chown -R"), embedded_postgres(data_dir):
        pass
