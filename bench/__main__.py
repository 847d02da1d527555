import inspect
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from bench import scenarios
from bench.stage import PEERS, Stage

cli = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)
SCENARIOS = scenarios.by_name()


@cli.callback()
def main(
    context: typer.Context,
    against: Annotated[str, typer.Option(help="The peers to run, with commas, or none.")] = ",".join(PEERS),
    peers: Annotated[Path | None, typer.Option(help="Install the peers here, and keep them for the next run.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the results.", show_default="bench/results")] = None,
    url: Annotated[str, typer.Option(help="Measure this deployment, with no peers.")] = "",
    api_key: Annotated[str, typer.Option(envvar="ONCEWARD_API_KEY", help="A developer's key for --url.")] = "",
):
    """Measure Onceward beside its peers."""
    chosen = set(against.lower().replace(",", " ").split()) - {"none"}
    if unknown := chosen - set(PEERS):
        raise typer.BadParameter(f"{', '.join(unknown)} is not one of {', '.join(PEERS)}", param_hint="--against")
    if url and not (api_key and url.startswith(("http://", "https://"))):
        raise typer.BadParameter("it must start with http:// or https://, and needs --api-key", param_hint="--url")
    out = out or Path(__file__).with_name("results") / f"{datetime.now().astimezone():%Y%m%d-%H%M%S}"
    context.obj = Stage(out, against=chosen, peers=peers, url=url.rstrip("/"), api_key=api_key)


@cli.command()
def run(
    context: typer.Context,
    names: list[str],
    seconds: Annotated[int | None, typer.Option(min=1, help="For each scenario that takes it.")] = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="For each scenario that takes it.")] = None,
):
    """Run several scenarios. A name can also be `peers`, for those with a peer, `budgets`, or `all`."""
    groups = {
        "peers": scenarios.WITH_PEERS,
        "budgets": [name for name in SCENARIOS if name.startswith("budget-")],
        "all": (*scenarios.WITH_PEERS, *SCENARIOS),
    }
    names = dict.fromkeys(each for name in names for each in groups.get(name, [name]))
    if unknown := names.keys() - SCENARIOS:
        raise typer.BadParameter(f"no scenario is called {', '.join(unknown)}")
    given = {flag: value for flag, value in {"seconds": seconds, "rounds": rounds}.items() if value}
    defaults = {name: scenarios.defaults(SCENARIOS[name]) for name in names}
    play(context.obj, {name: {key: given.get(key, flags[key]) for key in flags} for name, flags in defaults.items()})


def play(stage, flags_by_name):
    if stage.url and (local := flags_by_name.keys() - scenarios.FOR_ANY_DEPLOYMENT):
        raise typer.BadParameter(f"--url is for {', '.join(scenarios.FOR_ANY_DEPLOYMENT)}, not {', '.join(local)}")
    if failed := stage.play({name: (SCENARIOS[name], flags) for name, flags in flags_by_name.items()}):
        raise SystemExit(f"Failed: {', '.join(failed)}")


def add(name, scenario):
    def command(context, **flags):
        play(context.obj, {name: flags})

    context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
    command.__signature__ = inspect.Signature([context, *scenarios.flags(scenario)])
    cli.command(name, help=scenario.__doc__)(command)


for each in SCENARIOS.items():
    add(*each)
cli()
