"""Builds the blob store and the retention loops from the settings."""

import functools
from datetime import timedelta
from pathlib import Path

from app.platform.errors import BadInput
from app.platform.settings import Settings
from app.services.executions.erasure import erase_unsaved
from app.services.sql_requests import remove_refused
from scheduler.blobs import Blobs, S3Account, Stores
from scheduler.database import Database
from scheduler.database.indexes import tend_indexes
from scheduler.log import Log
from scheduler.loops import Loop
from scheduler.retention import POLL_SECONDS, sweep

_WORKFLOW_BATCH = 100


def blobs_for(settings: Settings, database: Database) -> Blobs:
    address, secret = settings.blob_store, settings.blob_s3_secret_access_key.get_secret_value()
    account = None
    if settings.blob_s3_endpoint and settings.blob_s3_access_key_id and secret:
        account = S3Account(settings.blob_s3_endpoint, settings.blob_s3_region, settings.blob_s3_access_key_id, secret)
    elif address.startswith("s3://"):
        raise BadInput("ONCEWARD_BLOB_STORE: S3 needs ONCEWARD_BLOB_S3_ENDPOINT, _ACCESS_KEY_ID and _SECRET_ACCESS_KEY")
    if address.startswith("/") and not Path(address).is_dir():
        raise BadInput(f"ONCEWARD_BLOB_STORE: {address} is not a directory; create or mount it")
    return Blobs(database, settings.blob_threshold, address or None, Stores(account))


def retention_loops(settings: Settings, log: Log) -> list[Loop]:
    database = log.database
    return [
        Loop("retention of successes", functools.partial(sweep, database, "succeeded", settings.retain_succeeded)),
        Loop("retention of failures", functools.partial(sweep, database, "failed", settings.retain_failed)),
        Loop("retention of history", functools.partial(sweep, database, "history", settings.retain_history)),
        Loop("retention of definitions", functools.partial(remove_definitions, database, settings.retain_history)),
        Loop("retention of requests", functools.partial(remove_refused, database, settings.retain_failed)),
        Loop("erasure", functools.partial(erase_unsaved, log)),
        Loop("blob collector", log.blobs.collect),
        Loop("index upkeep", functools.partial(tend_indexes, database)),
    ]


async def remove_definitions(database: Database, age: timedelta) -> float:
    """A live workflow keeps every version, since any of them can be published again."""
    async with database.transaction("retention.begin") as session:
        removed = await session.fetch("retention.remove_deleted_workflows", age, _WORKFLOW_BATCH)
        if streams := [stream for row in removed for stream in row["static_data_streams"]]:
            await session.execute("retention.forget_whole", streams)
    return 0 if len(removed) == _WORKFLOW_BATCH else POLL_SECONDS
