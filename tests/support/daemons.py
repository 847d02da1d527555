"""Real servers on loopback ports, for the packaged nodes that open sockets. Each fixture gives a credential's data."""

import getpass
import os
import subprocess
from contextlib import contextmanager

import pytest
from pymongo import MongoClient

from tests.support.programs import free_port, installed, running

PASSWORD = "open:ses@me/7"


@pytest.fixture(scope="module")
def mariadb(tmp_path_factory):
    program, folder, port = installed("mariadbd"), tmp_path_factory.mktemp("mariadb"), free_port()
    common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}", "--innodb-log-file-size=4M"]
    subprocess.run([installed("mariadb-install-db"), *common, "--skip-test-db"], check=True, capture_output=True)
    grant = f"grant all on shop.* to shop@localhost identified by '{PASSWORD}'"
    (folder / "init.sql").write_text(
        f"create database shop charset utf8mb4;\ncreate table shop.orders (v text);\n{grant};\n"
    )
    own = [f"--port={port}", "--bind-address=127.0.0.1", "--socket=socket", f"--init-file={folder}/init.sql"]
    with running([program, *common, *own], port):
        yield {"host": "localhost", "port": port, "database": "shop", "user": "shop", "password": PASSWORD}


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    port = free_port()
    command = [installed("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--requirepass", PASSWORD]
    with running(command, port, cwd=tmp_path_factory.mktemp("redis")):
        yield {"host": "localhost", "port": port, "password": PASSWORD}


@pytest.fixture(scope="module")
def mongodb(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mongodb"), free_port()
    command = [installed("mongod"), "--bind_ip=127.0.0.1", f"--port={port}", f"--dbpath={folder}", "--nounixsocket"]
    with running([*command, "--auth"], port):
        with MongoClient("127.0.0.1", port) as client:
            client.admin.command("createUser", "shop", pwd=PASSWORD, roles=["root"])
        yield {"host": "localhost", "port": port, "database": "shop", "user": "shop", "password": PASSWORD}


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    program, folder, port = installed("sshd"), tmp_path_factory.mktemp("sshd"), free_port()
    key = folder / "key"
    subprocess.run(
        [installed("ssh-keygen"), "-qt", "rsa", "-b", "2048", "-m", "PEM", "-N", PASSWORD, "-f", key], check=True
    )
    subprocess.run([installed("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", folder / "host"], check=True)
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # noqa: PTH103 (its service makes this, where that is started)
    settings = [
        f"ListenAddress 127.0.0.1:{port}",
        f"HostKey {folder}/host",
        f"AuthorizedKeysFile {key}.pub",
        "StrictModes no",
    ]
    settings += ["PidFile none", "PasswordAuthentication no", "Subsystem sftp internal-sftp", f"SetEnv HOME={folder}"]
    (folder / "settings").write_text("\n".join(settings))
    with running([program, "-Def", folder / "settings"], port):
        signing_in = {"username": getpass.getuser(), "privateKey": key.read_text(), "passphrase": PASSWORD}
        yield {"host": "localhost", "port": port, **signing_in}


@contextmanager
def ftp_serving(folder, *settings):
    port = free_port()
    own = ["listen=YES", "listen_address=127.0.0.1", f"listen_port={port}", "run_as_launching_user=YES"]
    own += ["write_enable=YES", "anon_upload_enable=YES", "anon_world_readable_only=NO", f"anon_root={folder}"]
    own += ["seccomp_sandbox=NO", "isolate=NO", "isolate_network=NO"]
    (folder / "settings").write_text("\n".join([*own, *settings, ""]))
    with running([installed("vsftpd"), folder / "settings"], port):
        yield {"host": "localhost", "port": port, "username": "anonymous", "password": PASSWORD}
