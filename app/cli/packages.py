"""`onceward packages`."""

import sys
from typing import Annotated

import typer

from app.cli.output import AsJson, list_by_default, print_json, print_note, print_table, print_text
from app.platform.errors import Refusal
from app.platform.settings import read_settings
from app.services.packages.installer import N8N_LICENCE, Installer
from app.services.packages.names import Wanted
from engine.packages.catalog import AI, SERVICES, Installation, install_command

cli = typer.Typer(help="Install n8n's node packages, and those of its community.")

_N8N_TERMS = (
    "It is not open source. It allows use for your own business, and restricts offering the software to others.",
    "Read it at https://github.com/n8n-io/n8n/blob/master/LICENSE.md",
)


class _Terminal:
    def __init__(self, accepts: bool = False) -> None:
        self._accepts = accepts
        self._shown = ""

    def accept_licence(self, package: str, licence: str) -> None:
        print_note(f"{package} is not part of Onceward. Its licence is: {licence}.")
        print_note(*_N8N_TERMS if licence == N8N_LICENCE else ())
        if not (self._accepts or (sys.stdin.isatty() and typer.confirm("Do you accept it?", err=True))):
            raise Refusal("nothing was installed; to accept the licence without being asked, add --accept-license")

    def show_progress(self, doing: str, done: int, total: int | None) -> None:
        """In tenths, so that a log gets only a few lines."""
        line = f"{doing}: {min(10 * done // total, 10) * 10}%" if total else f"{doing}."
        if line != self._shown:
            print_note(line)
        self._shown = line


@cli.command("list")
def index(as_json: AsJson = False) -> None:
    """List the installed packages."""
    found = Installation.read(read_settings().packages_directory)
    counts = [each.package for each in found.node_types.values()]
    rows = [[name, each.version, each.licence, counts.count(name)] for name, each in found.packages.items()]
    if as_json:
        print_json([dict(zip(("name", "version", "license", "nodes"), row, strict=True)) for row in rows])
    elif rows:
        print_table(["Name", "Version", "Licence", "Nodes"], rows)
    else:
        print_note(f"No package is installed. {install_command(SERVICES)} adds n8n's service nodes.")


list_by_default(cli, index)


@cli.command()
def install(
    names: Annotated[
        list[str],
        typer.Argument(help=f"{SERVICES} for the service nodes, {AI} for the AI nodes, or an npm NAME[@VERSION]."),
    ],
    accept: Annotated[
        bool, typer.Option("--accept-license", help="Accept their licences without being asked.")
    ] = False,
) -> None:
    """Download packages. A running server on this directory picks them up by itself."""
    wanted, directory = [Wanted.parse(name) for name in names], read_settings().packages_directory
    Installer(directory, _Terminal(accept)).install(wanted)
    packages = Installation.read(directory).packages
    print_text(*(f"{name} {packages[name].version} is installed in {directory}." for name, _ in wanted))


@cli.command()
def remove(name: str) -> None:
    """Remove a package. Executions that need it then wait for an instance that has it."""
    Installer(read_settings().packages_directory, _Terminal()).remove(Wanted.parse(name).name)
    print_text(f"Removed {name}.")
