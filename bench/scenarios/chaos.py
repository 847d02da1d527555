import shutil
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer
import uvloop
from rich.console import Console
from rich.progress import Progress

from bench.chaos.plan import KINDS
from bench.chaos.report import describe, figures, keep_evidence
from bench.chaos.run import Size, run_chaos
from bench.chaos.seats import FAKETIME
from bench.report import report


def scenario(
    seed: Annotated[int, typer.Option(min=0)] = 1,
    executions: Annotated[int, typer.Option(min=100)] = 5000,
    faults: Annotated[int, typer.Option(min=len(KINDS))] = 20,
    instances: Annotated[int, typer.Option(min=3, max=12)] = 3,
    seconds_per_fault: Annotated[float, typer.Option(min=0.1)] = 2.4,
):
    """Drives a cluster through faults, and checks that it kept its promises."""
    if not FAKETIME:
        raise SystemExit("Skewing a clock takes libfaketime: apt install libfaketime")
    began, logs = time.monotonic(), Path(tempfile.mkdtemp(prefix="onceward-chaos-"))
    console = Console(stderr=True)
    console.print(f"Logs are in {logs}, and stay there unless every check passes.")
    with Progress(console=console, transient=True) as progress:
        bar, lines = progress.add_task("Starting", total=executions), set()

        def show(stage, sent, injected):
            text = f"{stage}: {sent:,} executions sent, {injected} of {faults} faults over"
            progress.update(bar, description=text, completed=sent)
            if not console.is_terminal and (line := (stage, injected // 10)) not in lines:
                lines.add(line)
                console.print(f"{time.monotonic() - began:4.0f} s  {text}")

        size = Size(executions, faults, instances, seconds_per_fault)
        records, violations = uvloop.run(run_chaos(seed, size, logs, show))
    rows = [{f"seed {seed}": name, "count": n} for name, n in figures(records, time.monotonic() - began).items()]
    if verdict := describe(violations):
        keep_evidence(logs, records, violations)
        report("chaos", rows)
        raise SystemExit(f"{verdict}\nThe logs and records are in {logs}")
    shutil.rmtree(logs)
    return [*rows, {f"seed {seed}": "checks, all passed", "count": len(violations)}]
