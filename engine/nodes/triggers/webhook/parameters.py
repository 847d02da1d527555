"""How a call is taken and answered. A Wait that is resumed by a call shares these parameters."""

from typing import Self, TypeVar

from engine.inbound.authentication import CREDENTIAL_TYPES
from engine.inbound.parameters import GuardOptions, HeaderOptions, Status
from engine.model.parameters import Anything, Choice, Flag, Group, Names, Options, Parameters, Text
from engine.model.values import Json

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD")

_Members = TypeVar("_Members", bound=Parameters)


class _LenientGroup(Group[_Members]):
    """n8n ignores anything but an object here."""

    def read(self, value: Json, parameters: Parameters) -> _Members:
        return super().read(value if isinstance(value, dict) else {}, parameters)


class _ChosenStatus(Parameters):
    response_code = Anything("The status, from 200 to 599, or `customCode`.")
    custom_code = Status("The status.", 200, when=response_code.is_("customCode"))


class _StatusOption(Parameters):
    values = _LenientGroup("Holds the status.", _ChosenStatus)


class ReplyOptions(HeaderOptions):
    response_code = _LenientGroup("The answer's status. It replaces the parameter of the same name.", _StatusOption)
    no_response_body = Flag("Leaves the answer of `onReceived` empty.")
    response_data = Anything("The answer of `onReceived`, in place of the usual message.", "")
    response_content_type = Text("The content type of the answer of `lastNode`.")
    response_property_name = Text("With `firstEntryJson`, answers with this field of the item alone.")


class ReplyParameters(Parameters):
    """All that shapes the answer. Its expressions see the call as `$json`."""

    response_mode = Choice(
        "When the caller is answered: once the call is stored, when the last node has run, by a Respond to Webhook "
        "node, or as a stream that such nodes add to.",
        *("onReceived", "lastNode", "responseNode", "streaming"),
        fixed=True,
    )
    response_code = Status("The answer's status.", 200, when=response_mode.is_("onReceived", "lastNode"))
    response_data = Choice(
        "What the answer holds of the last node's output: its first item, a file of that, all items, or nothing.",
        *("firstEntryJson", "firstEntryBinary", "allEntries", "noData"),
        when=response_mode.is_("lastNode"),
        fixed=True,
    )
    response_binary_property_name = Text(
        "The name of the item's file.", "data", when=response_data.is_("firstEntryBinary")
    )
    options = Options(ReplyOptions, fixed=True)

    @classmethod
    def as_written(cls, json: dict[str, Json]) -> Self:
        """As in n8n, a null or empty `responseData` gives all items, and not the default."""
        return super().as_written(json if json.get("responseData", True) else {**json, "responseData": "allEntries"})


class CallOptions(ReplyOptions, GuardOptions):
    allowed_origins = Names("The origins of the web pages that may read the answer.", "*", fixed=True)
    only_run_if = Anything(
        "An expression that sees the call as `$json`. If it gives false or nothing, the call gets 200 and is dropped.",
        verbatim=True,
    )
    raw_body = Flag(
        "Keeps the body's decompressed bytes as the file `data` too, unless it is a form with files.", fixed=True
    )
    binary_data = Flag(
        "Takes any body as a file, without parsing it. A Webhook heeds it only in version 1.", fixed=True
    )
    binary_property_name = Text("The name of the files that a call brings. Those of a form are numbered.", fixed=True)


class CallParameters(ReplyParameters):
    authentication = Choice(
        "How callers prove who they are. The node's credential holds the secret.",
        *("none", *CREDENTIAL_TYPES),
        unsupported=["n8nOAuth2"],
        fixed=True,
    )
    options = Options(CallOptions, fixed=True)
