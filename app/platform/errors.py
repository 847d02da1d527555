"""Why a request or a command is refused. The API maps these to statuses, and the CLI to exit code 1."""


class Refusal(Exception):
    """The message is meant for the user."""


class BadInput(Refusal):
    pass


class Forbidden(Refusal):
    """The key is valid, and may not do this."""


class NotFound(Refusal):
    pass


class Conflict(Refusal):
    pass


class Erased(Conflict):
    """What was asked for needs the data of an execution that has none left."""


class Gone(Refusal):
    pass


class Busy(Refusal):
    """The same request may succeed in a moment."""
