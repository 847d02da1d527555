"""Stored schedules: planning their runs ahead, starting each on time, and accounting for those that do not happen."""

from scheduler.schedules.changes import Changes, reconcile
from scheduler.schedules.crashes import dead_letter_run
from scheduler.schedules.dispatch import Dispatcher, Run, Start
from scheduler.schedules.model import Definition, Misfire, Schedule
from scheduler.schedules.planner import Planner
from scheduler.schedules.runs import RUN

__all__ = [
    "RUN",
    "Changes",
    "Definition",
    "Dispatcher",
    "Misfire",
    "Planner",
    "Run",
    "Schedule",
    "Start",
    "dead_letter_run",
    "reconcile",
]
