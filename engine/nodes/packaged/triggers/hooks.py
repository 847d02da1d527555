"""A packaged hook: the package's code creates it, deletes it, and judges what it delivers."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from engine.context.triggers.context import TriggerContext, short_digest
from engine.history.calls import KEY_HEADER
from engine.hosting.gateway import Gateway
from engine.http import Request
from engine.inbound.hooks import HookTrigger, Registration
from engine.inbound.receiver import Receiver
from engine.inbound.triggers import Route
from engine.model.errors import NodeError
from engine.model.parameters import Parameters
from engine.model.values import Json
from engine.model.workflow import Node, Workflow
from engine.nodes.packaged.node import PackagedNode
from engine.nodes.packaged.recording import HONOUR_IDEMPOTENCY_KEYS
from engine.nodes.packaged.triggers.deliveries import Deliveries
from engine.nodes.packaged.triggers.hosted_hook import HostedHook, place_of, webhook_id_of
from engine.packages.catalog import Version

_PLAIN = re.compile(r"[A-Za-z0-9_-]+(/[A-Za-z0-9_.-]+)*")


def is_plain_hook(version: Version) -> bool:
    """Its addresses are fixed, and it answers a call without waiting for the execution."""
    webhooks = version.description.get("webhooks")
    return bool(webhooks and "webhook" in version.methods) and all(
        _PLAIN.fullmatch(f"{each.get('httpMethod')}/{each.get('path')}")
        and each.get("responseMode", "onReceived") == "onReceived"
        and not (each.get("isFullPath") or each.get("restartWebhook"))
        for each in webhooks or ()
    )


class PackagedHook(PackagedNode, HookTrigger[Parameters]):
    IS_SUPPORTED_TRIGGER = TAKES_TEST_CALLS = True

    @property
    def _webhooks(self) -> Sequence[Mapping[str, Json]]:
        """The one that takes the deliveries is the first."""
        return sorted(self.version.description["webhooks"], key=lambda each: each["name"] != "default")

    def routes(self, node: Node) -> list[Route]:
        return list(self._names(node))

    def _names(self, node: Node) -> dict[Route, str]:
        prefix = webhook_id_of(node)
        return {Route(each["httpMethod"], f"{prefix}/{each['path']}"): each["name"] for each in self._webhooks}

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        return Deliveries(node, self._names(node))

    def place(self, node: Node) -> Json:
        """No package updates a hook, so any change replaces it."""
        return place_of(node)

    async def register(self, context: TriggerContext, registration: Registration) -> None:
        hook = HostedHook(context, registration)
        gateway = _KeyedGateway(context, short_digest(registration.secret, registration.notes.get("tries")))
        try:
            for name in dict.fromkeys(self._names(context.node).values()):
                exists = await self._call(hook, gateway, name, "checkExists")
                if exists and hook.is_registered:
                    continue
                if exists:  # an interrupted try has left it, and the secret that it was given is lost
                    await self._delete(hook, gateway, name)
                if not await self._call(hook, gateway, name, "create"):
                    raise NodeError("the service did not create the hook")
            hook.is_registered = True
        finally:
            if gateway.was_answered:
                registration.notes["tries"] = registration.notes.get("tries", 0) + 1

    async def unregister(self, context: TriggerContext, registration: Registration) -> None:
        """Without a registration, only asking tells whether an interrupted try has left a hook."""
        hook, gateway = HostedHook(context, registration), Gateway(context)
        for name in dict.fromkeys(self._names(context.node).values()):
            if hook.is_registered or await self._call(hook, gateway, name, "checkExists"):
                await self._delete(hook, gateway, name)
        hook.forget()

    async def _delete(self, hook: HostedHook, gateway: Gateway, name: str) -> None:
        """Nodes also report a failure for a hook that is gone already."""
        if not await self._call(hook, gateway, name, "delete") and await self._call(hook, gateway, name, "checkExists"):
            raise NodeError("the service did not delete the hook")

    async def _call(self, hook: HostedHook, gateway: Gateway, name: str, method: str) -> bool:
        public_url = hook.url.removesuffix(f"/webhook/{self.routes(hook.node)[0].path}")
        result = await hook.perform(gateway, {"task": "hook", "name": name, "method": method, "publicUrl": public_url})
        hook.static_data = result["staticData"]
        return bool(result.get("outcome", method != "checkExists"))


class _KeyedGateway(Gateway):
    """Stripe's node knows its hook only by the id in the answer. If that is lost, the next try sends the same key."""

    def __init__(self, context: TriggerContext, key: str) -> None:
        super().__init__(context)
        self._key = key
        self.was_answered = False

    async def exchange(self, request: Request, masked: Request) -> Json:
        if request["method"] != "POST" or urlsplit(request["url"]).hostname not in HONOUR_IDEMPOTENCY_KEYS:
            return await self.send(request)
        key = short_digest(self._key, request["url"], request.get("body"))
        result = await self.send({**request, "headers": {**request["headers"], KEY_HEADER: key}})
        self.was_answered = "error" not in result
        return result
