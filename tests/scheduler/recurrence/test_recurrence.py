from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest

from scheduler.recurrence import InvalidRecurrence, parse_recurrence

at = datetime.fromisoformat
END_OF_TIME = datetime.max.replace(tzinfo=UTC)


def cron(expression, timezone="UTC"):
    return {"kind": "cron", "expression": expression, "timezone": timezone}


def recurring(expression, every, unit, timezone="UTC"):
    return cron(expression, timezone) | {"kind": "recurring_cron", "every": every, "unit": unit}


def interval(seconds, **more):
    return {"kind": "interval", "seconds": seconds, **more}


def first(count, spec, after, previous=None):
    return list(islice(parse_recurrence(spec).instants(at(after), previous and at(previous)), count))


@pytest.mark.parametrize(
    ("spec", "field", "cause"),
    [
        ([], "schedule", "must be an object"),
        ({}, "kind", "is missing"),
        ({"kind": ["cron"]}, "kind", "must be one of cron, interval"),
        (cron("* * * * *") | {"tz": "UTC"}, "tz", "takes expression, timezone"),
        ({"kind": "cron", "expression": "* * * * *"}, "timezone", "is required"),
        (cron(5), "expression", "must be text"),
        (cron("* * * *"), "expression", "but has 4"),
        (cron("0 24 * * *"), "expression", "the hour field takes 0 to 23, not '24'"),
        (cron("0 0 * * FUNDAY"), "expression", "SUN to SAT"),
        (cron("0 0 31 4,6 *"), "expression", "no day 31 in April or June"),
        (cron("0 0 15W * *"), "expression", "the day field takes 1 to 31"),
        (cron("0 0 * * 5#6"), "expression", "a number from 1 to 5"),
        (cron("0 0 * * 1,5#3"), "expression", "one weekday"),
        (cron("0 0 * * 8L"), "expression", "the weekday field takes 0 to 7"),
        (cron("0 0 L, * *"), "expression", "empty list item"),
        (cron("0 ? * * *"), "expression", "in the hour field"),
        (cron("\0 \ud800 * * *"), "expression", "in the minute field"),
        (cron("1," * 1000), "expression", "longer than 1000"),
        (cron("@reboot"), "expression", "@hourly"),
        (cron("0 0 12 * * ? 2030"), "expression", "has a year field"),
        (cron("0 0 12 * * ? *"), "expression", "has a year field"),
        (cron("0 9 1 1 * 2030-2035"), "expression", "has a year field"),
        (cron("0 9 ? * 2-6 *"), "expression", "has a year field"),
        (cron("0 9 * * MON-FRI *"), "expression", "has a year field"),
        (cron("0 0 25 * * *"), "expression", "the hour field takes 0 to 23"),
        (cron("CRON_TZ=Europe/Berlin 0 9 * * *"), "expression", "remove 'CRON_TZ=Europe/Berlin'"),
        (cron(" TZ=UTC @daily"), "expression", "names a time zone"),
        (cron("0 9 * * * /usr/bin/report --all"), "expression", "no command, comment or time zone"),
        (cron("0 9 * * * # mornings"), "expression", "remove all from '#' on"),
        (cron("@daily", "europe/berlin"), "timezone", "such as Europe/Berlin"),
        (cron("@daily", "America/New York"), "timezone", "such as America/New_York"),
        (cron("@daily", "utc"), "timezone", "such as UTC"),
        (cron("@daily", "localtime"), "timezone", "IANA"),
        (cron("@daily", "+02:00"), "timezone", "IANA"),
        (interval(True), "seconds", "not true"),
        (interval("60"), "seconds", 'not "60"'),
        (interval(float("inf")), "seconds", "whole number"),
        (interval(60, second=60), "second", "from 0 to 59"),
        ({"kind": "one_off", "at": "2030-01-31T09:00:00"}, "at", "offset"),
        ({"kind": "one_off", "at": "9999-12-31T23:00:00-05:00"}, "at", "must be a time"),
        (recurring("@daily", 1, "days"), "every", "2 or more"),
        (recurring("@daily", 2, "years"), "unit", "hours, days, weeks, months"),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(spec, field, cause):
    with pytest.raises(InvalidRecurrence) as refusal:
        parse_recurrence(spec)
    assert refusal.value.field == field
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("spelling", "plain"),
    [
        (" 00\t09  * * *\n", "0 9 * * *"),
        ("@DAILY", "0 0 * * *"),
        ("0 9 * * FRI-TUE/2", "0 9 * * 0,2,5"),
        ("0 9 * * MON-SUN", "0 9 * * *"),
        ("0 9 * July fridayL", "0 9 * 7 5L"),
        ("0 9 * * 7L", "0 9 * * 0L"),
        ("0 9 30 2 MON", "0 9 * 2 1"),
    ],
)
def test_spellings_of_one_schedule(spelling, plain):
    assert first(20, cron(spelling), "2026-01-01T00:00Z") == first(20, cron(plain), "2026-01-01T00:00Z")


def test_every_match_in_a_gap_moves():
    instants = first(3, cron("10,40 2 * * *", "America/New_York"), "2026-03-08T00:00Z")
    assert instants == [at("2026-03-08T07:10Z"), at("2026-03-08T07:40Z"), at("2026-03-09T06:10Z")]


def test_every_13_hours_keeps_its_spacing_across_midnight():
    instants = first(30, recurring("0 * * * *", 13, "hours"), "2026-01-01T00:00Z")
    assert {later - earlier for earlier, later in pairwise(instants)} == {timedelta(hours=13)}


@pytest.mark.parametrize(
    ("after", "due"),
    [("10:17:23", "10:17:46"), ("10:17:45.999", "10:17:46"), ("10:17:46", "10:18:46"), ("10:17:50", "10:18:46")],
)
def test_an_interval_can_start_on_a_second(after, due):
    start = at(f"2026-01-01T{due}Z")
    assert first(2, interval(420, second=46), f"2026-01-01T{after}Z") == [start, start + timedelta(minutes=7)]


def test_an_interval_is_elapsed_time_even_when_asked_in_a_zone():
    noon = datetime(2026, 3, 7, 12, tzinfo=ZoneInfo("America/New_York"))
    assert next(parse_recurrence(interval(86400.0)).instants(noon)) == at("2026-03-08T17:00Z")


@pytest.mark.parametrize(
    ("spec", "newest", "following"),
    [
        (interval(1), "2036-01-01T12:00:00Z", "2036-01-01T12:00:01Z"),
        (cron("* * * * * *", "Europe/Berlin"), "2036-01-01T12:00:00Z", "2036-01-01T12:00:01Z"),
        (recurring("* * * * * *", 7, "months"), "2035-12-31T23:59:59Z", "2036-07-01T00:00:00Z"),
    ],
)
def test_ten_years_of_seconds_are_jumped_over(spec, newest, following):
    previous, now = "2026-01-01T00:00Z", "2036-01-01T12:00:00.5Z"
    assert parse_recurrence(spec).last_until(at(now), at(previous)) == at(newest)
    assert first(1, spec, now, previous) == [at(following)]


def test_a_one_off_is_the_newest_instant_only_while_it_is_overdue():
    due, tick = at("2030-01-31T09:00Z"), timedelta(microseconds=1)
    recurrence = parse_recurrence({"kind": "one_off", "at": "2030-01-31 10:00+01:00"})
    assert recurrence.last_until(due, due - tick) == due
    assert recurrence.last_until(due - tick, due - 2 * tick) is None
    assert recurrence.last_until(due + tick, due) is None


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        (interval(86400), 2),
        (interval(10**30), 0),
        (cron("0 12 * * *"), 3),
        (cron("0 22 * * *", "America/New_York"), 3),
        (cron("0 12 * * *", "Asia/Tokyo"), 3),
        (cron("0 0 29 2 *"), 0),
        (recurring("0 12 * * *", 2, "days"), 2),
        (recurring("0 12 * * *", 2, "months"), 3),
        (recurring("0 12 * * *", 10**30, "hours"), 1),
    ],
)
def test_a_series_ends_with_the_calendar(spec, count):
    recurrence = parse_recurrence(spec)
    instants = list(recurrence.instants(at("9999-12-29T00:00Z")))
    assert len(instants) == count
    assert list(recurrence.instants(END_OF_TIME)) == []
    if len(instants) > 1:
        assert recurrence.last_until(END_OF_TIME, instants[0]) == instants[-1]


def test_a_series_can_start_with_the_calendar():
    assert first(1, cron("0 12 * * *", "Etc/GMT+5"), "0001-01-01T00:00Z") == [at("0001-01-01T17:00Z")]
