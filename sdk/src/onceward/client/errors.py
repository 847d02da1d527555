"""What a client raises."""

from onceward.values import Json


class ApiError(Exception):
    """The server refused the request, so asking again would not help."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} (status {self.status})"


class Unavailable(ConnectionError):
    """No answer came for `retry_for`. The request may have taken effect all the same."""


class ResultTimeout(TimeoutError):
    """The execution has not ended yet, and goes on."""


class ExecutionFailed(Exception):
    """The execution did not succeed. Its `status` is "error", "canceled" or "crashed"."""

    def __init__(self, execution_id: str, status: str, error: dict[str, Json]) -> None:
        super().__init__(execution_id, status, error)
        self.execution_id = execution_id
        self.status = status
        self.message: str = error["message"]
        self.traceback: str | None = error.get("stack")
        if self.traceback:
            self.add_note(f"\nIn that execution:\n{self.traceback}")

    def __str__(self) -> str:
        return f"execution {self.execution_id}: {self.message}"
