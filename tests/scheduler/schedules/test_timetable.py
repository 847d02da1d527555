import json
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.recurrence.recurring import RecurringCron
from scheduler.schedules import timetable
from scheduler.schedules.timetable import Timetable, jittered
from tests.support.timeline import NOON, cron

EVERY_OTHER_DAY = cron("0 9,10 * * *") | {"kind": "recurring_cron", "every": 2, "unit": "days"}
RECURRENCES = [cron("*/20 1,2 * * *", "America/New_York"), {"kind": "interval", "seconds": 7000}, EVERY_OTHER_DAY]
HOUR = timedelta(hours=1)


def table(recurrence, start_at=None, end_at=None):
    return Timetable.of(json.dumps(recurrence), start_at, end_at)


@given(st.sampled_from(RECURRENCES), st.integers(0, 200), st.integers(0, 6), st.none() | st.integers(30, 200))
def test_passing_over_accounts_for_every_instant_also_past_the_counting_limit(recurrence, hours, keep, end):
    schedule, until = table(recurrence, end_at=end and NOON + end * HOUR), NOON + hours * HOUR
    _, first = schedule.begin(NOON)
    overdue = list(takewhile(lambda instant: instant <= until, schedule.onward(first)))
    dropped = overdue[: max(0, len(overdue) - keep)]
    with patch.object(timetable, "MAX_COUNTED", 4):
        gap, kept, next_at = schedule.pass_over(first, until, keep)
    assert dropped + kept == overdue
    assert gap == ((dropped[0], dropped[-1], min(len(dropped), 4)) if dropped else None)
    assert next_at == next(islice(schedule.onward(first), len(overdue), None), None)


def test_a_catch_up_does_not_cross_the_whole_outage_for_each_run_that_it_keeps():
    schedule, rounds = table(cron("0 * * * * *") | {"kind": "recurring_cron", "every": 2, "unit": "hours"}), 500
    until = NOON + 2 * rounds * HOUR
    with patch.object(RecurringCron, "_next_opening", autospec=True, side_effect=RecurringCron._next_opening) as step:
        kept = schedule.pass_over(NOON, until, keep=100).kept
    assert (len(kept), kept[-1]) == (100, until)
    assert step.call_count < 4 * rounds


def test_an_interval_counts_from_its_start_date_and_back_from_its_origin():
    hourly = {"kind": "interval", "seconds": 3600}
    assert table(hourly, NOON - 2.5 * HOUR).begin(NOON) == (NOON - 2.5 * HOUR, NOON + HOUR / 2)
    assert list(table(hourly).between(NOON - 2 * HOUR, NOON - HOUR, NOON + HOUR)) == [NOON - 2 * HOUR, NOON - HOUR]


def test_a_recurring_cron_has_no_instants_before_its_first():
    schedule = table(EVERY_OTHER_DAY)
    origin, _ = schedule.begin(NOON)
    assert [(each - origin) / HOUR for each in schedule.between(NOON, origin + 48 * HOUR, origin)] == [0, 1, 48]
    with pytest.raises(ValueError, match="no earlier instants"):
        schedule.between(NOON - 24 * HOUR, NOON, origin)


def test_a_one_off_finer_than_a_millisecond_has_one_instant():
    schedule = table({"kind": "one_off", "at": "2031-01-01T00:00:00.123456Z"})
    assert [each.microsecond for each in islice(schedule.onward(schedule.begin(NOON)[1]), 2)] == [123_000]


def test_jitter_is_the_same_for_an_instant_and_spreads_over_its_range():
    instants = [NOON + step * HOUR for step in range(200)]
    delays = [(jittered(instant, 10, "a") - instant).seconds for instant in instants]
    assert set(delays) == set(range(10))
    assert jittered(NOON, 600, "a") == jittered(NOON, 600, "a") != jittered(NOON, 600, "b")


def every(count, unit, expression, zone="UTC"):
    return cron(expression, zone) | {"kind": "recurring_cron", "every": count, "unit": unit}


@pytest.mark.parametrize(
    ("recurrence", "start", "first"),
    [
        (every(2, "weeks", "0 9 * * MON"), "2029-12-24T00:00", "2030-01-21T09:00"),
        (every(2, "weeks", "0 9 * * MON"), "2029-12-31T09:00", "2030-01-14T09:00"),
        (every(2, "weeks", "0 9 * * MON,THU"), "2029-12-24T00:00", "2030-01-10T09:00"),
        (every(3, "days", "0 9 * * *"), "2030-01-01T00:00", "2030-01-10T09:00"),
        (every(5, "months", "0 9 1 * *"), "2029-11-01T00:00", "2030-04-01T09:00"),
        (every(5, "hours", "0 * * * *"), "2030-01-07T00:00", "2030-01-07T15:00"),
        ({"kind": "interval", "seconds": 420, "second": 30}, "2030-01-07T11:50", "2030-01-07T12:04:30"),
    ],
)
def test_periods_are_counted_from_a_start_in_the_past(recurrence, start, first):
    start_at, expected = (datetime.fromisoformat(each).replace(tzinfo=UTC) for each in (start, first))
    assert table(recurrence, start_at).begin(NOON)[1] == expected


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"])
@pytest.mark.parametrize(("count", "hours"), [(2, "*"), (7, "*"), (2, "*/2"), (4, "2,6,10,14,18,22"), (5, "9-17")])
def test_a_start_long_ago_gives_the_instant_that_walking_from_it_does(count, hours, zone):
    schedule = table(every(count, "hours", f"30 {hours} * * *", zone), NOON - timedelta(days=400))
    origin, first = schedule.begin(NOON)
    assert first == next(instant for instant in schedule.onward(origin) if instant > NOON)
