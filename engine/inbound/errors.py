"""Why a call starts nothing."""

from collections.abc import Mapping


class CallRefused(Exception):
    """The message is for the caller, so it never tells what would have been accepted in place of a secret."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
