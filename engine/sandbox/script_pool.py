"""The processes that run the scripts of Code nodes."""

from dataclasses import dataclass

from engine.model.budget import UNLIMITED, Budget
from engine.sandbox.pool import Pool
from engine.sandbox.process import Limits


@dataclass(frozen=True)
class ScriptLimits(Limits):
    seconds: float = 30  # spent running, by one node run
    result_megabytes: int = 128
    timer_seconds: float = 300  # spent waiting for nothing but timers


class ScriptPool(Pool):
    """`timezone` is that of JavaScript's `Date`."""

    def __init__(self, limits: ScriptLimits | None = None, timezone: str = "UTC", budget: Budget = UNLIMITED) -> None:
        self.limits = limits or ScriptLimits()
        super().__init__("code.js", self.limits, {"TZ": timezone}, budget)
