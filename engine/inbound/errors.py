"""The error with which an incoming call is refused."""

from collections.abc import Mapping


class CallRefused(Exception):
    """The message is for the caller, so it must not reveal a secret."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
