"""`onceward nodes`."""

from typing import Annotated

import typer

from app.cli.database import run_on_database
from app.cli.output import (
    AsJson,
    Styled,
    list_by_default,
    print_json,
    print_json_line,
    print_styled,
    print_table,
    print_text,
)
from app.services.functions.listing import function_types
from app.services.node_types.descriptions import NodeTypeDescription, describe_all, find
from app.services.node_types.packaged import in_every_mode, in_full, with_packaged
from app.services.node_types.schema import workflow_schema
from app.services.node_types.tables import ends_in_words, rows_of, versions_in_words
from engine.nodes.registry import node_types
from engine.nodes.remote.function_call import PREFIX

cli = typer.Typer(help="List the node types and their parameters. Only Python functions need the database.")

_Functions = Annotated[bool, typer.Option("--functions", help="With the published Python functions.")]


@cli.command("list")
def index(functions: _Functions = False, as_json: AsJson = False) -> None:
    """List the node types, with those of the installed packages."""
    described = _described(functions)
    if as_json:
        print_json(described)
    else:
        rows = ([each["title"], each["type"], versions_in_words(each["versions"])] for each in described)
        print_table(["Node", "Type", "Versions"], rows)


list_by_default(cli, index)


@cli.command()
def show(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="TYPE", help="Such as n8n-nodes-base.limit, or just limit.")],
    as_json: AsJson = False,
) -> None:
    """Show the parameters of a node type, from its newest version."""
    node_type = in_full(find(_described(name.startswith(PREFIX)), name))
    if as_json or (context.parent and context.parent.params["as_json"]):
        print_json(node_type)
        return
    print_styled(Styled(f"{node_type['title']} ({node_type['type']})", "heading"))
    for declaration in node_type["declarations"]:
        print_styled(Styled(f"typeVersion {versions_in_words(declaration['versions'])}", "heading"))
        print_text(" ".join([declaration["description"], *ends_in_words(declaration)]).replace("`", ""))
        for row in rows_of(declaration["parameters"]):
            default = row.default if row.default in ("", "required") else f"default {row.default}"
            heading = f"  {row.parameter}: {'; '.join(filter(None, [row.value, default]))}"
            print_text(heading.replace("`", ""), f"      {row.meaning}".replace("`", ""))
        print_text("")


@cli.command()
def schema(functions: _Functions = False) -> None:
    """Print a JSON Schema of workflow files. A file that names it in "$schema" gets completion in editors."""
    described = [in_every_mode(each) for each in _described(functions)]
    is_large = any(each["package"] for each in described)  # indenting would add many megabytes
    (print_json_line if is_large else print_json)(workflow_schema(described))


def _described(with_functions: bool) -> list[NodeTypeDescription]:
    return with_packaged(describe_all({**node_types(), **(run_on_database(function_types) if with_functions else {})}))
