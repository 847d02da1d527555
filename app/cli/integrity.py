"""`onceward verify` and `onceward rebuild`."""

import typer

from app.cli.database import run_on_database
from app.cli.output import print_text, progress_bar
from app.platform.settings import Settings
from app.services import integrity
from scheduler.database import Database
from scheduler.log import Log


def verify() -> None:
    """Replay the whole log, and exit 0 if that gives the stored state."""

    async def work(database: Database, log: Log) -> integrity.Report:
        with progress_bar("Replaying", await database.fetchval("integrity.about_how_many_events")) as reached:
            return await integrity.verify(database, log.blobs, reached)

    report = run_on_database(work)
    print_text(*report.problems)
    verdict = f"{len(report.problems):,} problems" if report.problems else "the stored state matches"
    print(f"Replayed {report.events:,} events of {report.streams:,} streams: {verdict}.")
    raise typer.Exit(1 if report.problems else 0)


def rebuild() -> None:
    """Make the derived tables anew from the log. Running instances wait meanwhile."""

    async def work(database: Database, settings: Settings) -> integrity.Report:
        with progress_bar("Rebuilding", await database.fetchval("integrity.about_how_many_events")) as reached:
            return await integrity.rebuild(database, settings.lease_seconds, reached)

    report = run_on_database(work)
    print(f"Rebuilt the derived tables from {report.events:,} events of {report.streams:,} streams.")
