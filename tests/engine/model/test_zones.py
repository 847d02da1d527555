import pytest

from engine.model.parsing import parse_workflow
from engine.run.check import problems_of
from tests.support.workflows import chain, webhook


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("asia/kolkata", "Asia/Kolkata"),
        (" EUROPE / BERLIN\n", "Europe/Berlin"),
        ("America/New York", "America/New_York"),
        ("america/port-au-prince", "America/Port-au-Prince"),
        ("utc", "UTC"),
        ("UTC+2", "Etc/GMT-2"),
        ("GMT -05:00", "Etc/GMT+5"),
        ("+1000", "Etc/GMT-10"),
        ("etc/gmt+5", "Etc/GMT+5"),
        ("default", "Asia/Tokyo"),
        (" ", "Asia/Tokyo"),
    ],
)
def test_a_zone_is_read_as_people_type_it(typed, meant):
    workflow = parse_workflow(chain(webhook(), timezone=typed))
    assert (workflow.timezone("Asia/Tokyo"), list(problems_of(workflow))) == (meant, [])


@pytest.mark.parametrize("typed", ["Berlin", "UTC+5:30", "UTC+25", "europe"])
def test_any_other_is_named(typed):
    workflow = parse_workflow(chain(webhook(), timezone=typed))
    assert list(problems_of(workflow)) == [f'settings.timezone: "{typed}" is not an IANA time zone']
