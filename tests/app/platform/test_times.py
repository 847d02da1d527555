from datetime import UTC, datetime

import pytest

from app.platform.errors import BadInput
from app.platform.times import Calendar, duration

# 08:30 in Berlin, on the morning on which its clocks went forward.
BERLIN = Calendar(datetime(2030, 3, 31, 6, 30, tzinfo=UTC), "Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "behind", "ahead"),
    [
        ("12h", "03-30T18:30", "03-31T18:30"),
        (" 1H 30min ", "03-31T05:00", "03-31T08:00"),
        ("2 days ago", "03-29T06:30", "03-29T06:30"),
        ("8:00", "03-31T06:00", "04-01T06:00"),
        ("09:00", "03-30T08:00", "03-31T07:00"),
        ("Yesterday", "03-29T23:00", "03-29T23:00"),
        ("today 09:00", "03-31T07:00", "03-31T07:00"),
        ("2030-01-31 09:00", "01-31T08:00", "01-31T08:00"),
        ("2030-01-31t09:00z", "01-31T09:00", "01-31T09:00"),
    ],
)
def test_a_time_is_read_as_people_mean_it(text, behind, ahead):
    assert BERLIN.read(text, "--since") == datetime.fromisoformat(f"2030-{behind}Z")
    assert BERLIN.read(text, "--at", ahead=True) == datetime.fromisoformat(f"2030-{ahead}Z")


@pytest.mark.parametrize("text", ["", "9", "2030", "24:00", "last night", "-2h", "0001-01-01"])
def test_what_is_not_clearly_a_time_is_refused_by_name(text):
    with pytest.raises(BadInput, match=r"^--since: must be a time"):
        BERLIN.read(text, "--since")


def test_a_length_is_shown_in_its_two_largest_units():
    assert [duration(each) for each in (0.25, 59, 3605, 90061)] == ["250ms", "59s", "1h", "1d1h"]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("09:00", "09:00:59.999"),
        ("2030-01-31T10:00+01:00", "09:00:59.999"),
        ("2030-01-31T10:00:00+01:00", "09:00:00.000"),
        ("12:00", "12:00:30.000"),
        ("2030-01-31 13:00", "13:00:00.000"),
        ("3h", "09:00:30.000"),
    ],
)
def test_the_end_of_a_range_includes_the_seconds_of_its_minute_that_have_passed(text, last):
    calendar = Calendar(datetime.fromisoformat("2030-01-31T12:00:30Z"), "UTC")
    assert calendar.last_of(text, "--to") == f"2030-01-31T{last}+00:00"
