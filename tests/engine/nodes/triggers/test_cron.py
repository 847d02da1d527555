from engine.model.parsing import parse_workflow
from engine.nodes.triggers.cron import Cron
from tests.support.workflows import chain, node


def test_each_time_is_a_schedule():
    times = [{"hour": 9}, {"mode": "everyWeek", "weekday": "0", "minute": 30}, {"mode": "everyX", "unit": "minutes"}]
    workflow = parse_workflow(chain(node("Cron", "cron", {"triggerTimes": {"item": times}})))
    schedules = Cron().schedules(workflow.nodes["Cron"], workflow, "UTC")
    assert [each["expression"].partition(" ")[2] for each in schedules] == ["0 9 * * *", "30 14 * * 0", "*/2 * * * *"]
