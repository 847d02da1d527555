"""Decides when a task may start: overlap, concurrency, rate, priority and pause, across the cluster.

A task that has limits is created as blocked, with a ticket in the queue at a gate. The admitter turns tickets into
permits, and a permit lasts until its task ends or dies. A deferred task is blocked too, and gets its ticket only when
it falls due.
"""

from scheduler.admission.terms import Lane, Overlap, OverlapPolicy

__all__ = ["Lane", "Overlap", "OverlapPolicy"]
