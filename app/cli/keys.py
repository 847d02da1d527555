"""`onceward keys`."""

from typing import Annotated

import typer

from app.cli.database import run_on_database
from app.cli.output import AsJson, list_by_default, print_json, print_note, print_table, print_text
from app.services.keys.store import DEFAULT, NewKey, described

cli = typer.Typer(help="Create and revoke API keys.")


@cli.command("list")
def index(as_json: AsJson = False) -> None:
    """List keys, revoked ones too."""
    found = [described(row) for row in run_on_database(lambda keys: keys.listed())]
    if as_json:
        print_json(found)
    else:
        rows = ([k["name"], "read-only" if k["readOnly"] else "full", k["createdAt"], k["revokedAt"]] for k in found)
        print_table(["Name", "Access", "Created", "Revoked"], rows)
        print_note(f'An instance also takes its own ONCEWARD_API_KEY, as the full key "{DEFAULT.name}".')


list_by_default(cli, index)


@cli.command()
def create(
    name: Annotated[str, typer.Argument(help="The log names the key by this.")],
    read_only: Annotated[
        bool, typer.Option("--read-only", help="It can change nothing, and sees no run data.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Create a key, and print it this once."""
    created = run_on_database(lambda keys: keys.create(NewKey.read({"name": name, "readOnly": read_only})))
    if as_json:
        print_json(created)
    else:
        print_text(created["key"])
        print_note("Keep it now: it cannot be shown again.")


@cli.command()
def revoke(name: str, as_json: AsJson = False) -> None:
    """Refuse a key from now on, on every instance."""
    revoked = run_on_database(lambda keys: keys.revoke(name))
    if as_json:
        print_json(revoked)
    else:
        print_text(f"Revoked {name}.")
