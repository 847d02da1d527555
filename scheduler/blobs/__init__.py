"""Large event data is kept apart from the log, and the event names it."""

from scheduler.blobs.keeper import DEFAULT_THRESHOLD, Blobs, has_blobs
from scheduler.blobs.stores import S3Account, Stores

__all__ = ["DEFAULT_THRESHOLD", "Blobs", "S3Account", "Stores", "has_blobs"]
