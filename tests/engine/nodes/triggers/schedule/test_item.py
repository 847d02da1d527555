from datetime import UTC, datetime

import pytest

from engine.nodes.triggers.schedule.item import trigger_item


def test_the_item_is_the_one_n8n_emits():
    assert list(trigger_item(datetime(2026, 3, 2, 14, 5, 9, tzinfo=UTC), "America/New_York").items()) == [
        ("timestamp", "2026-03-02T09:05:09.000-05:00"),
        ("Readable date", "March 2nd 2026, 9:05:09 am"),
        ("Readable time", "9:05:09 am"),
        ("Day of week", "Monday"),
        ("Year", "2026"),
        ("Month", "March"),
        ("Day of month", "02"),
        ("Hour", "09"),
        ("Minute", "05"),
        ("Second", "09"),
        ("Timezone", "America/New_York (UTC-05:00)"),
    ]


@pytest.mark.parametrize(
    ("day", "hour", "readable"),
    [
        (1, 0, "December 1st 2026, 12:00:00 am"),
        (11, 11, "December 11th 2026, 11:00:00 am"),
        (12, 12, "December 12th 2026, 12:00:00 pm"),
        (13, 13, "December 13th 2026, 1:00:00 pm"),
        (23, 23, "December 23rd 2026, 11:00:00 pm"),
    ],
)
def test_readable_dates(day, hour, readable):
    assert trigger_item(datetime(2026, 12, day, hour, tzinfo=UTC), "UTC")["Readable date"] == readable


@pytest.mark.parametrize(("zone", "offset"), [("UTC", "+00:00"), ("Asia/Kathmandu", "+05:45")])
def test_offsets_are_written_in_full(zone, offset):
    item = trigger_item(datetime(2026, 1, 1, tzinfo=UTC), zone)
    assert item["timestamp"].endswith(f".000{offset}")
    assert item["Timezone"] == f"{zone} (UTC{offset})"
