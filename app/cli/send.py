"""`onceward send`."""

from typing import Annotated

import typer

from app.cli.database import run_on_instance
from app.cli.output import AsJson, print_json, print_text
from app.cli.run import read_input


def send(
    name: Annotated[str, typer.Argument(help="The message's name.")],
    key: Annotated[str, typer.Argument(help="Its key, such as an order's id.", show_default=False)] = "",
    data: Annotated[str | None, typer.Option(metavar="JSON|@FILE", help="What the receiver gets.")] = None,
    idempotency_key: Annotated[str, typer.Option(help="A repeat with it counts once.", show_default=False)] = "",
    as_json: AsJson = False,
) -> None:
    """Send a message, which one execution takes now or later."""
    value = read_input(data, "--data")
    message_id, is_new = run_on_instance(lambda courier: courier.send(name, key, value, idempotency_key.strip()))
    if as_json:
        print_json({"messageId": message_id, "isNew": is_new})
    else:
        print_text(f"Sent message {message_id}." if is_new else f"That was sent before, as message {message_id}.")
