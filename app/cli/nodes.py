"""`onceward nodes`."""

from typing import Annotated

import typer

from app.cli.output import AsJson, Styled, list_by_default, print_json, print_styled, print_table, print_text
from app.services.node_types.descriptions import describe_all, find
from app.services.node_types.schema import workflow_schema
from app.services.node_types.tables import ends_in_words, rows_of, versions_in_words
from engine.nodes.registry import node_types

cli = typer.Typer(help="List the node types and their parameters. Uses no database.")


@cli.command("list")
def index(as_json: AsJson = False) -> None:
    """List the node types."""
    described = describe_all(node_types())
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
    node_type = find(describe_all(node_types()), name)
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
def schema() -> None:
    """Print a JSON Schema of workflow files. A file that names it in "$schema" gets completion in editors."""
    print_json(workflow_schema(describe_all(node_types())))
