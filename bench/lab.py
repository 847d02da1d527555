"""A throwaway Postgres, with `synchronous_commit` on, for servers under measurement."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from app.platform.embedded import embedded_postgres
from tests.support.cluster import Cluster, spawn
from tests.support.postgres import fresh_database


@contextmanager
def lab():
    """Gives a `Cluster` with a Postgres to itself."""
    with (
        tempfile.TemporaryDirectory(prefix="onceward-bench-") as folder,
        embedded_postgres(Path(folder)) as server_url,
        cluster_on(server_url) as cluster,
    ):
        yield cluster


@contextmanager
def cluster_on(server_url, template="template0", launch=spawn):
    """Gives a `Cluster` with the product's default lease, on a new database."""
    with tempfile.TemporaryDirectory(prefix="onceward-bench-") as folder, fresh_database(server_url, template) as url:
        cluster = Cluster(url, Path(folder), launch=launch)
        del cluster.settings["lease_seconds"]
        try:
            yield cluster
        finally:
            cluster.close(verify=False)


def stored_bytes(cluster):
    """Onceward's tables with their indexes."""
    tables = "from pg_class where relnamespace = 'onceward'::regnamespace and relkind = 'r'"
    return cluster.column(f"select sum(pg_total_relation_size(oid))::bigint {tables}")[0]
