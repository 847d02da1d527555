"""A packaged poll. The node's static data is its cursor."""

import secrets

from engine.context.triggers.context import TriggerContext, short_digest
from engine.context.triggers.polling import Polled, PollParameters, PollTrigger, check_count
from engine.hosting.gateway import Gateway
from engine.model.values import Json
from engine.nodes.packaged.node import PackagedNode
from engine.nodes.packaged.triggers.tasks import NO_STATIC_DATA, perform_for

_BUDGET_MILLISECONDS = 30_000  # after which a node that can do so leaves the rest to the next poll


class PackagedPoll(PackagedNode, PollTrigger[PollParameters]):
    BASE = PollParameters
    IS_SUPPORTED_TRIGGER = True

    def first_state(self, published_at: float) -> dict[str, Json]:
        return {"published_at": published_at}

    async def poll(self, context: TriggerContext, state: dict[str, Json]) -> Polled:
        """Most nodes begin at the time of their first poll, so however late that succeeds, it gets the time of
        publishing. Some then find newer items and yet leave their cursor before them, so the second poll omits those.
        """
        start: dict[str, Json] = {"task": "poll", "budget": _BUDGET_MILLISECONDS}
        if is_first := "published_at" in state:
            start |= {"now": int(state["published_at"] * 1000), "seed": secrets.token_hex(16)}
        name = state.get("name", context.node.name)  # Gmail's keeps its cursor under the node's name
        result = await perform_for(context, Gateway(context), start, state.get("data", NO_STATIC_DATA), name=name)
        items, given = result["items"], set(state.get("given", ()))
        check_count(len(items))
        context.limits.check_static_data(result["staticData"])
        if given:
            items = [item for item in items if short_digest(item["json"]) not in given]
        repeats = {"given": [short_digest(item["json"]) for item in items]} if is_first and items else {}
        return Polled(items, {"name": name, "data": result["staticData"], **repeats})
