"""The filters that lists share, as people type them. An empty one is the same as none."""

import re
from datetime import datetime
from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, model_validator

from app.platform.errors import BadInput, Refusal
from app.platform.fields import Input, InvalidField, StorableText, doc, matching, read_time
from app.services.queries.runs import id_of_schedule
from app.services.schedules.listing import Status
from app.services.schedules.spec import KEY
from app.services.workflows.listing import WORKFLOW_ID
from engine.model.values import Json
from scheduler.database import Database
from scheduler.schedules.model import ID_PREFIX

_LOST_PLUS = re.compile(r"(?<=\d) (?=\d\d:?\d\d$)(?<!-\d\d )")


def _read_time(given: Json) -> datetime | None:
    # In a query string, the + of an offset arrives as a space.
    return None if given == "" else read_time(_LOST_PLUS.sub("+", given.strip()) if isinstance(given, str) else given)


def _texts(given: Json) -> list[str]:
    texts = given if isinstance(given, list) else [given]
    if not all(isinstance(each, str) for each in texts):
        raise ValueError("must be text, or a list of texts")
    return list(filter(None, texts))


def _split(texts: list[str]) -> list[str]:
    return [each.strip() for text in texts for each in text.split(",") if each.strip()]


UNLESS_EMPTY = BeforeValidator(lambda given: None if given == "" else given)
Texts: TypeAlias = Annotated[list[str], BeforeValidator(_texts, json_schema_input_type=str | list[str])]
Words: TypeAlias = Annotated[Texts, AfterValidator(_split)]  # each text may hold several, with commas
TimeFilter: TypeAlias = Annotated[datetime | None, BeforeValidator(_read_time, json_schema_input_type=str)]
WorkflowFilter: TypeAlias = Annotated[Annotated[str, matching(WORKFLOW_ID, "a workflow's id")] | None, UNLESS_EMPTY]


class ScheduleSearch(Input):
    prefix: Annotated[StorableText, doc("Only those whose name starts with this.")] = ""
    workflow_id: Annotated[WorkflowFilter, doc("Only those that start this workflow.")] = None
    status: Annotated[Status | None, doc("Only those with this status.")] = None


class Search(Input):
    """What executions and events can both be searched by."""

    workflow_id: Annotated[WorkflowFilter, doc("Only those of this workflow.")] = None
    schedule_id: Annotated[
        Annotated[str, matching(KEY, "a schedule's id or name")] | None,
        UNLESS_EMPTY,
        doc("Only those of the schedule with this id or name."),
    ] = None
    since: Annotated[TimeFilter, doc("Only those from this time on, such as 2030-01-31T09:00:00Z.")] = None
    until: Annotated[TimeFilter, doc("Only those before this time.")] = None

    async def find_schedule_id(self, database: Database) -> str | None:
        """The id of a deleted schedule will do, since its events outlast it."""
        key = self.schedule_id
        if key is None or key.startswith(ID_PREFIX):
            return key
        try:
            return await id_of_schedule(database, key)
        except Refusal as refusal:
            raise BadInput(f"scheduleId: {refusal}") from None

    @model_validator(mode="after")
    def _period_is_in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise InvalidField("since", "must not be later than until")
        return self
