"""A release's log as a file: rows only, so that a later release supplies the schema and migrates it."""

import json
import re
import socket
import subprocess
from pathlib import Path
from unittest.mock import patch

import asyncpg

import sql
from app.platform.embedded.account import Account
from app.platform.embedded.binaries import find_binaries
from scheduler.database import Database
from scheduler.database.migrate import migrate
from tests.support.cluster import ROOT

LOGS = Path(__file__).parent / "logs"

_UPSTREAM = "http://upstream.invalid"  # stands for the loopback service of whoever loads it
_OF_THE_SERVER = ("migrations", "era", "instances", "hints*")


def documented_types():
    table = (ROOT / "docs/reference/events.md").read_text().partition("## Types")[2]
    cells = re.findall(r"^\| (`.*?) \|", table, flags=re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`([a-z_]+\.[a-z_]+)`", cell)}


def resume_path(server, execution_id):
    (run,) = server.execution(execution_id, until=["waiting"])["data"]["resultData"]["runData"]["Link"]
    return "/" + run["data"]["main"][0][0]["json"]["url"].split("/", 3)[3]


def save(cluster, path, upstream_url):
    command = [find_binaries(Account.for_new_cluster()).directory / "pg_dump", cluster.database_url, "--data-only"]
    command += ["--column-inserts", "--rows-per-insert=10000", "--on-conflict-do-nothing"]
    command += [f"--exclude-table-data=onceward.{table}" for table in _OF_THE_SERVER]
    dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    lines = dump.replace(socket.gethostname() + "-", "recorder-").replace(upstream_url, _UPSTREAM).splitlines()
    rows = [
        line for line in lines if line and not line.startswith(("--", "\\", "SET ", "SELECT pg_catalog.set_config"))
    ]
    (now,) = cluster.column("select extract(epoch from onceward.now())::float8")
    header = json.dumps({"migration": sql.migrations()[-1].version, "now": now})
    path.write_text("\n".join([f"-- {header}", *rows, ""]))


def about(path):
    """The last migration of its release, and the database's time when it was recorded."""
    return json.loads(path.read_text().partition("\n")[0].removeprefix("--"))


async def load(path, database_url, upstream_url):
    """Leaves the database as that release did, and gives the seconds from now to that moment."""
    text = path.read_text().replace(_UPSTREAM, upstream_url)
    then = about(path)
    of_its_time = [each for each in sql.migrations() if each.version <= then["migration"]]
    async with Database(database_url) as database:
        with patch.object(sql, "migrations", lambda: of_its_time):
            await migrate(database)
    connection = await asyncpg.connect(database_url)
    try:
        await connection.execute(f"set session_replication_role = replica; delete from onceward.era;\n{text}")
        if then["migration"] == 1:  # release 0.1.0 kept no checksums
            await connection.execute("alter table onceward.migrations drop column checksum")
        return then["now"] - await connection.fetchval("select extract(epoch from now())::float8")
    finally:
        await connection.close()
