"""Schedules and events as the API gives them. Its description has the meaning of each field."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from onceward.values import Json


class _Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class LastRun(_Answer):
    instant: datetime
    execution_id: str
    status: str | None


class Schedule(_Answer):
    id: str
    name: str
    schedule: dict[str, Json]  # its recurrence
    target: dict[str, Json]
    status: str
    problem: str | None
    read_only: bool
    next_run: datetime | None
    last_run: LastRun | None
    misfire: str
    grace_seconds: int
    catch_up_limit: int
    overlap: str
    jitter_seconds: int
    start_at: datetime | None
    end_at: datetime | None
    error_workflow: str | None
    created_at: datetime


class Event(_Answer):
    cursor: str  # from which `follow` goes on after it
    id: str
    type: str
    version: int
    at: datetime
    stream: str
    seq: int
    execution_id: str | None
    workflow_id: str | None
    schedule_id: str | None
    facts: dict[str, Json]
    data: Json = None
    data_error: str | None = None
