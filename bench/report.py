"""Prints a scenario's rows, and saves them as JSON, tables and a plot, each with the machine and the versions."""

import json
import os
import platform
import subprocess
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import psutil
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from app import VERSION
from bench.figures import Figure, shown, tables


def report(name, rows):
    """Prints the tables, but for those over time."""
    Console().print(Text(name, "bold"))
    for columns, group in tables(rows):
        if columns[0] != "minute":
            Console().print(_table(columns, group, box.SIMPLE_HEAD))


def save(folder, name, rows, *, flags, versions, cpu_times_before):
    about = {"hardware": _hardware(cpu_times_before), "versions": _our_versions() | versions, "flags": flags}
    caption = [", ".join(f"{key} {value}" for key, value in part.items()) for part in about.values()]
    if "deployment" in versions:
        caption.insert(0, "The hardware and versions are those of the callers' machine, not of the deployment")
    folder.mkdir(parents=True, exist_ok=True)
    document = {"scenario": name, "at": datetime.now(UTC).isoformat(timespec="seconds"), **about, "rows": rows}
    (folder / f"{name}.json").write_text(json.dumps(document, indent=1, default=_as_json), "utf-8")
    with (folder / f"{name}.md").open("w", encoding="utf-8") as file:
        page = Console(file=file, width=1000)
        page.print(f"# {name}\n", *(f"- {line}" for line in caption if line), sep="\n", markup=False)
        for columns, group in tables(rows):
            page.print(_table(columns, group, box.MARKDOWN))

    from bench.plot import plot  # slow to import

    plot(folder / f"{name}.png", name, rows, "\n".join(caption))


def _table(columns, rows, lines):
    table = Table(box=lines)
    for column in columns:
        table.add_column(Text(column), justify="left" if column == columns[0] else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(shown(row.get(column, ""))) for column in columns))
    return table


def _as_json(value):
    return asdict(value) | {"median": value.median, "met": value.met} if isinstance(value, Figure) else str(value)


def _hardware(before):
    now = psutil.cpu_times()
    stolen = getattr(now, "steal", 0) - getattr(before, "steal", 0)  # only Linux tells
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration), Path("/proc/cpuinfo").open() as lines:
        processor = next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "CPU": processor,
        "cores": os.cpu_count(),
        "% of their time taken by the host": round(100 * stolen / (sum(now) - sum(before) or 1), 1),
        "memory GB": round(psutil.virtual_memory().total / 1e9),
        "system": f"{platform.system()} {platform.machine()}",
    }


def _our_versions():
    versions = {"Onceward": VERSION, "Python": platform.python_version()}
    with suppress(OSError, subprocess.CalledProcessError):
        describe = ["git", "-C", Path(__file__).parent, "describe", "--always", "--dirty"]
        versions["commit"] = subprocess.check_output(describe, text=True, stderr=subprocess.DEVNULL).strip()
    return versions
