"""A time as people, mails and feeds write it is read rightly or refused."""

import pytest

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
