"""Durable Python functions, and a client, for an Onceward server."""

from onceward.app import App, Function
from onceward.client.answers import Event, Schedule
from onceward.client.clients import AsyncClient, Client
from onceward.client.errors import ApiError, ExecutionFailed, ResultTimeout, Unavailable
from onceward.client.executions import Callback, Execution
from onceward.client.schedules import HttpCall
from onceward.context import Context
from onceward.errors import BadInput, Cancelled, ChildFailed, FinalError, ReceiveTimeout, RetryAfter, StepFailed
from onceward.failure import Failure
from onceward.steps import Step, current_step

__all__ = [
    "ApiError",
    "App",
    "AsyncClient",
    "BadInput",
    "Callback",
    "Cancelled",
    "ChildFailed",
    "Client",
    "Context",
    "Event",
    "Execution",
    "ExecutionFailed",
    "Failure",
    "FinalError",
    "Function",
    "HttpCall",
    "ReceiveTimeout",
    "ResultTimeout",
    "RetryAfter",
    "Schedule",
    "Step",
    "StepFailed",
    "Unavailable",
    "current_step",
]
