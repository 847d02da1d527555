"""Durable Python functions, and a client, for an Onceward server."""

from onceward.app import App, Function
from onceward.context import Context
from onceward.errors import Cancelled, ChildFailed, FinalError, ReceiveTimeout, RetryAfter, StepFailed
from onceward.steps import Step, current_step

__all__ = [
    "App",
    "Cancelled",
    "ChildFailed",
    "Context",
    "FinalError",
    "Function",
    "ReceiveTimeout",
    "RetryAfter",
    "Step",
    "StepFailed",
    "current_step",
]
