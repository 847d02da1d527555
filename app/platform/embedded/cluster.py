"""Creating the cluster, which is Postgres's word for its directory of files."""

import os
import shutil
from pathlib import Path

from app.platform.embedded.account import Account
from app.platform.embedded.binaries import find_binaries
from app.platform.embedded.errors import EmbeddedPostgresError
from app.platform.embedded.locks import locked

SUPERUSER = "onceward"
PORT = 5432  # only names the socket file

_SETTINGS = f"""
# Onceward's settings. ALTER SYSTEM overrides them.

# No TCP. The socket lies in this directory, which only its owner can enter.
listen_addresses = ''
port = {PORT}
unix_socket_directories = '.'
unix_socket_permissions = 0700

fsync = on
synchronous_commit = on
full_page_writes = on

# Fewer checkpoints mean fewer whole pages in the WAL.
checkpoint_timeout = 15min

# A queue's rows die young, and every claim steps over the dead ones until they are vacuumed.
autovacuum_naptime = 10s
autovacuum_vacuum_cost_limit = 1000

# The queries are short index lookups, which compiling only slows down.
jit = off
random_page_cost = 1.1

# Clients report their own errors, whose text can hold users' data; without them the log stays small.
log_min_messages = log
log_checkpoints = off
"""


def create_cluster(cluster: Path) -> None:
    """Build the cluster under another name and rename it, so that it is either whole or absent."""
    account = Account.for_new_cluster()
    binaries = find_binaries(account)
    draft = cluster.with_suffix(".new")
    if draft.exists():
        with locked(draft):  # waits for an initdb that outlived its parent
            shutil.rmtree(draft)
    draft.mkdir(mode=0o700)
    if account.is_borrowed:
        os.chown(draft, account.uid, account.gid)

    with locked(draft) as descriptor:
        initdb = account.spawn(
            [
                binaries.directory / "initdb",
                f"--pgdata={account.path_to(draft, descriptor)}",
                f"--username={SUPERUSER}",
                "--auth-local=trust",
                "--auth-host=reject",
                "--encoding=UTF8",
                "--locale=C",  # indexes stay valid when the system's collations change
                "--data-checksums",
            ],
            keep=[descriptor],
        )
        output, _ = initdb.communicate()
    if initdb.returncode != 0:
        raise EmbeddedPostgresError(
            f"initdb could not create {cluster}. Put right what it reports, "
            f"or choose another place with ONCEWARD_DATA_DIR:\n{output.strip()}"
        )

    with (draft / "postgresql.conf").open("a") as configuration:
        configuration.write(_SETTINGS)
    _sync(draft / "postgresql.conf")
    draft.rename(cluster)
    for directory in cluster.parents[:2]:
        _sync(directory)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
