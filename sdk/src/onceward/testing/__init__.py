"""Runs durable functions in a test, with no server and without waiting."""

from onceward.testing.replacements import NEVER
from onceward.testing.replay import NotDeterministic
from onceward.testing.simulator import Simulator, Stuck
from onceward.testing.world import Entry

__all__ = ["NEVER", "Entry", "NotDeterministic", "Simulator", "Stuck"]
