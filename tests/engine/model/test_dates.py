from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from engine.model.dates import parse_date


@pytest.mark.parametrize(
    "text",
    [
        "Mon, 07 Jan 2030 14:05:00 GMT",
        "Mon, 07 Jan 2030 14:05:00 UT",
        "Mon, 07 Jan 2030 14:05:00 -0000",
        "Mon, 07 Jan 2030 14:05:00",
        "Mon, 07 Jan 2030 02:05 PM",
        "Mon, 07 Jan 2030 9:05:00 am EST",
        "Mon, 07 Jan 2030 14:05 PM",
        "Mon, 07 Jan 2030 15:05:00 p.m. +0100",
        "2030-01-07T15:05:00+01:00[Europe/Paris]",
        "Mon, 7 Jan 30 06:05 PST",
        "Mon, 07 Jan 2030 16:05:00 CEST",
        "mon, 07 jan 2030 15:05:00 cet",
        "Tue, 08 Jan 2030 00:35:00 ACDT",
        "Mon, 07 Jan 2030 19:35:00 +05:30",
        "Mon, 07 Jan 2030 16:05:00 GMT+2",
        "Mon, 07 Jan 2030 09:05:00 UTC-05:00",
        "Mon, 07 Jan 2030 15:05:00 +0100 (CET)",
        "Mon Jan 07 2030 15:05:00 GMT+0100 (Central European Standard Time)",
        "Mon Jan 07 14:05:00 +0000 2030",
        "Lun, 07 Jan 2030 14:05:00 Z",
        "Monday, 07-Jan-30 14:05:00 GMT",
        "Monday, January 7, 2030 - 14:05",
        "January 7th, 2030 at 2:05 p.m.",
        "2030/01/07 14:05:00",
        "2030.01.07 14:05",
        "01/07/2030 2:05 PM",
        "07.01.2030 14:05",
        "2030-01-07 15:05:00 +0100 CET",
        "\n  2030-01-07T16:05:00.000+02:00\n",
        "20300107T140500Z",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_date(text) == datetime.fromisoformat("2030-01-07T14:05Z")


def test_the_given_zone_counts_only_where_the_text_names_none():
    tokyo = ZoneInfo("Asia/Tokyo")
    assert parse_date("2030/01/07", tokyo) == datetime.fromisoformat("2030-01-06T15:00Z")
    assert parse_date("2030/01/07 00:00 GMT", tokyo) == datetime.fromisoformat("2030-01-07T00:00Z")


@pytest.mark.parametrize(
    "text",
    ["", "soon", "14:05", "7 Jan", "30 Feb 2030", "7 Jan 2030 14:05 IST", "7 Jan 2030 14:05 +9900", "1" * 5000],
    ids=lambda text: text[:30],
)
def test_what_names_no_moment_is_not_guessed(text):
    assert parse_date(text) is None
