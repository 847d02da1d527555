import pytest

from app.platform.errors import BadInput, Conflict
from app.services.schedules.editing import Backfill
from app.services.workflows.activation import NoTrigger
from tests.support.timeline import at, cron, once
from tests.support.workflows import chain, edit_fields, node, webhook

BY_HAND = node("Hand", "manualTrigger")


async def draft(timeline, *nodes):
    async with timeline.desk.editor.edit() as edit:
        await edit.save("w", chain(*nodes))
    return {"workflowId": "w"}


async def test_the_first_schedule_publishes_a_workflow_that_has_only_a_manual_trigger(timeline):
    with pytest.raises(NoTrigger):
        await timeline.publish(BY_HAND, workflow_id="w")
    target = await draft(timeline, BY_HAND, edit_fields("First", {}))
    await timeline.create(cron("*/10 * * * * *"), target=target)
    await timeline.live(10)

    await timeline.unpublish("w")
    with pytest.raises(BadInput, match="no published workflow"):  # that would switch the first one on again
        await timeline.create(once(60), name="another", target=target)
    await timeline.publish(BY_HAND, edit_fields("Second", {}), workflow_id="w")
    await timeline.live(20)
    assert [each["node"] for each in await timeline.facts("node.finished")] == ["First", "Second"]

    await timeline.schedules.delete("job")
    await timeline.publish(BY_HAND, workflow_id="w")  # as `serve --load` does at each start


async def test_a_schedule_that_is_refused_publishes_nothing(timeline):
    await timeline.create(once(60), name="taken")
    for nodes, name, refusal, message in [
        ([BY_HAND], "taken", Conflict, "a different schedule"),
        ([BY_HAND, webhook()], "job", BadInput, "target.workflowId: there is no published workflow w"),
        ([BY_HAND, node("Mystery", "teleport")], "job", BadInput, 'target.workflowId: .*"Mystery"'),
    ]:
        with pytest.raises(refusal, match=message):
            await timeline.create(once(1), name=name, target=await draft(timeline, *nodes))
        assert await timeline.desk.catalog.published("w") is None


async def test_each_item_of_the_input_can_be_told_the_instant(timeline):
    target = {"workflowId": await timeline.publish(), "input": [{"n": 1}, {"n": 2}], "instantField": "for"}
    await timeline.create(cron("0 * * * *"), target=target)
    await timeline.schedules.backfill("job", Backfill.read({"from": at(-3600), "to": at(0)}))
    await timeline.live(1)
    assert await timeline.inputs() == [[{"n": n, "for": at(second)} for n in (1, 2)] for second in (-3600, 0)]
