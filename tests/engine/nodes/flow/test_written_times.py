"""A time as people, mails and feeds write it is read rightly or refused."""

from datetime import datetime

import pytest

from engine.context.wait_limits import moment_of
from engine.model.errors import NodeError
from tests.support.nodes import V, condition, conditions, error_of, items, json_of, origins, run_node
from tests.support.workflows import node

IN_UTC = {
    "January 7, 2030 8:00 PM": "2030-01-07T20:00",
    "Tue Jan 07 08:00:00 +0100 2030": "2030-01-07T07:00",
    "Jan 7 2030 08:00 GMT+2": "2030-01-07T06:00",
    "Jan 7 2030 8:00 pm est": "2030-01-08T01:00",
    "Mon Jan 07 2030 00:30:00 GMT+0100 (Central European Standard Time)": "2030-01-06T23:30",
    "2030/01/07": "2030-01-07T00:00",
    "01/07/30": "2030-01-07T00:00",
    "01-07-2030": "2030-01-07T00:00",
    "7. Jan 2030 24:00": "2030-01-08T00:00",
    "March 2030": "2030-03-01T00:00",
}
NO_DATES = ["Feb 30, 2030", "2/30/2030", "2030-02-30 08:00", "Order 12", "March 5", "Mai 7 2030", "07.01.2030"]


def later_than(moment):
    return node("Filter", "filter", conditions(condition("dateTime", "after", moment)), version=2)


async def test_date_and_time_reads_what_is_written(runtime):
    subject = node("Date", "dateTime", {"operation": "addToDate", "magnitude": V}, version=2)
    read = await json_of(runtime, subject, items(*IN_UTC))
    assert [each["newDate"][:16] for each in read] == list(IN_UTC.values())


async def test_date_and_time_makes_up_no_date(runtime):
    parameters = {"operation": "addToDate", "magnitude": V}
    subject = node("Date", "dateTime", parameters, version=2, onError="continueErrorOutput")
    assert origins(await run_node(runtime, subject, items(*NO_DATES))) == [[], list(range(len(NO_DATES)))]


async def test_a_condition_reads_any_time_without_an_offset_in_the_workflows_zone(runtime):
    written = items("Jan 7, 2030 7:30 AM", "Jan 7, 2030 8:30 AM", "Jan 7, 2030 7:30 AM UTC")
    run = await run_node(runtime, later_than("2030-01-07T08:00:00"), written, timezone="Europe/Berlin")
    assert origins(run)[0] == [1, 2]


@pytest.mark.parametrize("text", ["2030-02-30", "Order 12"])
async def test_a_condition_makes_up_no_date(runtime, text):
    assert f'"{text}" is not a date' in await error_of(runtime, later_than("2000-01-01"), items(text))


@pytest.mark.parametrize(
    "text",
    [
        "Tue, 08 Jan 2030 00:00:00 +0100",
        "Mon, 07 Jan 2030 23:00:00 GMT",
        "Jan 7, 2030 6:00 PM EST",
        "8 Jan 2030 01:00 GMT+2",
        "2030/01/08",
        "08.01.2030 00:00",
        "20300108",
        "2030-01-08 00:00",
        "2030-01-07T24:00",
        "2030-W02-2",
        "2030-01-07t23:00:00,000z",
        "2030-01-08 08:00:00 Asia/Tokyo",
    ],
)
def test_a_wait_reads_a_time_in_the_workflows_zone_unless_it_names_one(text):
    assert moment_of(text, "Europe/Berlin") == datetime.fromisoformat("2030-01-07T23:00Z").timestamp()


@pytest.mark.parametrize(
    "written",
    [
        "1701011200000",
        1701011200,
        "3600",
        "45.5",
        "18:00",
        "Jan 7",
        "2030-02-30",
        "2030-13-01",
        "2030-01-07 08:00 Mars/Base",
        None,
    ],
)
def test_a_wait_makes_up_no_time(written):
    with pytest.raises(NodeError, match="must be a date and time"):
        moment_of(written, "UTC")


def test_a_wait_does_not_choose_between_day_and_month():
    assert moment_of("17/01/2030", "UTC") == moment_of("01/17/2030", "UTC") == moment_of("2030-01-17", "UTC")
    with pytest.raises(NodeError, match="day or its month first"):
        moment_of("Mon, 07/01/2030 08:00", "UTC")
