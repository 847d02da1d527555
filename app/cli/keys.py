"""`onceward keys`."""

from typing import Annotated

import typer

from app.cli.database import run_on_database
from app.cli.output import AsJson, list_by_default, print_json, print_note, print_table, print_text
from app.services.access import DEFAULT, Role
from app.services.keys.store import NewKey, described

cli = typer.Typer(help="Create and revoke API keys.")


@cli.command("list")
def index(as_json: AsJson = False) -> None:
    """List keys, revoked ones too."""
    found = [described(row) for row in run_on_database(lambda keys: keys.listed())]
    if as_json:
        print_json(found)
    else:
        rows = (
            [k["name"], k["role"], ", ".join(k["workflows"] or ["all"]), k["createdAt"], k["revokedAt"]] for k in found
        )
        print_table(["Name", "Role", "Workflows", "Created", "Revoked"], rows)
        print_note(f'An instance also takes its own ONCEWARD_API_KEY, as the admin key "{DEFAULT.name}".')


list_by_default(cli, index)


@cli.command()
def create(
    name: Annotated[str, typer.Argument(help="The log names the key by this.")],
    role: Annotated[Role | None, typer.Option(help="What it may do. Without this, it is an admin.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="The same as --role viewer.")] = False,
    workflows: Annotated[
        list[str] | None,
        typer.Option("--workflow", metavar="ID", help="Limits it to this workflow. Repeat it for more."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create a key, and print it this once."""
    new = NewKey.read({"name": name, "role": role, "readOnly": read_only, "workflows": workflows})
    created = run_on_database(lambda keys: keys.create(new))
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
