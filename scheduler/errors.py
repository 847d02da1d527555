"""Why the scheduler could not do something, sorted by what the caller does next."""


class Unavailable(Exception):
    """The database did not answer. What was sent may or may not have been committed."""


class StoreUnavailable(Unavailable):
    """A blob store outside the database did not answer, or refused."""


class Locked(Exception):
    """A statement did not get a lock in the time that it was given, and changed nothing."""


class Unsuitable(Exception):
    """This release cannot use the database as it is. The message tells a person what to do."""


class BadBlob(Exception):
    """A blob is missing, or is not what was stored. Asking again will not help."""


class Refused(Exception):
    """An append was not written: none of its events, on any of its streams."""


class Stale(Refused):
    """The task is over, or now has another owner."""


class Duplicate(Refused):
    """The dedup key is in the log already."""

    def __init__(self, original_stream: str) -> None:
        super().__init__(original_stream)
        self.original_stream = original_stream


class Overlapping(Refused):
    """An earlier task of the same group has not ended."""

    def __init__(self, earlier_stream: str) -> None:
        super().__init__(earlier_stream)
        self.earlier_stream = earlier_stream


class Behind(Refused):
    """The stream has events that the writer has not seen."""


class Outdated(Refused):
    """The definition that the append relies on has changed."""
