"""Send Email: a mail for each item, through an SMTP server."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from types import EllipsisType
from typing import ClassVar, cast

from engine.context.binary import file_of
from engine.context.calling import CallOptions
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.history.calls import KEY_HEADER, CallProtocol, outcome_of_write
from engine.inbound.forms.approvals import (
    SEND_AND_WAIT,
    QuestionOptions,
    QuestionParameters,
    check_question,
    links_of,
    send_and_wait,
)
from engine.model.conversion import as_text
from engine.model.errors import NodeError, OutcomeUnknown
from engine.model.parameters import Choice, Flag, Names, Options, Parameter, Parameters, Text
from engine.model.values import Item, Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.network.mail.composing import Attachment, Mail, checked_addresses, compose, message_id
from engine.threads import compute_on


class Addresses(Parameter[list[list[str]]]):
    KIND = "text"

    def read(self, value: Json, parameters: Parameters) -> list[list[str]]:
        try:
            return checked_addresses(", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value))
        except NodeError as error:
            raise self.error(parameters, f"cannot be used: {error}") from None


class _Options(Parameters):
    IGNORED: ClassVar[tuple[str, ...]] = ("appendAttribution",)

    reply_to = Addresses("Where answers should go.", "")
    allow_unauthorized_certs = Flag("Trusts any certificate.")
    fail_on_unknown_outcome = CallOptions.fail_on_unknown_outcome


class _Common(Parameters):
    from_email = Addresses("The sender, such as `Billing <billing@example.com>`.", "", required=True)
    to_email = Addresses("The recipients, with commas between them.", "", required="as written")
    subject = Text("The subject.")


_CC = Addresses("Who gets a copy.", "")
_BCC = Addresses("Who gets a copy that the others do not see.", "")


class Version1(_Common):
    cc_email = _CC
    bcc_email = _BCC
    text = Text("The mail as plain text.")
    html = Text("The mail as HTML.")
    attachments = Names("The names of the item's files to attach.")
    options = Options(_Options)


class SendOptions(_Options, QuestionOptions):
    IGNORED = QuestionOptions.IGNORED

    cc_email = _CC
    bcc_email = _BCC
    attachments = Names("The names of the item's files to attach. The HTML can show one as `cid:` and its name.")
    file_attachments = Names("The names of more files to attach.")


class _Operation(Parameters):
    operation = Choice(
        "Whether to wait for an answer, which only the first item asks for.", "send", SEND_AND_WAIT, fixed=True
    )


_SENDS, _ASKS = map(_Operation.operation.is_, ("send", SEND_AND_WAIT))


class Version2(QuestionParameters, _Common, _Operation):
    IGNORED = ("resource",)

    message = QuestionParameters.message.only(_ASKS)
    response_type = QuestionParameters.response_type.only(_ASKS)
    email_format = Choice("Which of the next two to send.", "text", "html", "both", when=_SENDS)
    text = Text("The mail as plain text.", when=email_format.is_("text", "both"))
    html = Text("The mail as HTML.", when=email_format.is_("html", "both"))
    options = Options(SendOptions)


class Version21(Version2):
    email_format = Version2.email_format.with_default("html")


_SMTP = CallProtocol(outcome_of_write, lambda request: request["mail"])


class SendEmail(NodeType[Version1 | Version2]):
    """Sends a mail for each item through an SMTP server, and gives what the server said."""

    TYPE = "n8n-nodes-base.emailSend"
    TITLE = "Send Email"
    VERSIONS = versions(Version1, 1) | versions(Version2, 2) | versions(Version21, 2.1)
    CREDENTIALS = ("smtp",)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        if isinstance(parameters := self.parameters(node), Version2):
            check_question(parameters)
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        if isinstance(written := self.parameters(context.node), Version2) and written.operation == SEND_AND_WAIT:
            return await _ask(context, cast(Version2, await self.resolve_once(context)))
        resolved = await self.resolve(context)
        output: list[Item] = []
        for index, item in enumerate(context.items):
            try:
                parameters = resolved[index]
                report = await _send(context, str(index), _mail(parameters, item), parameters.options)
            except NodeError as error:
                output += context.fail_item(index, error)
            else:
                output.append({"json": report, "pairedItem": {"item": index}})
        return [output]


async def _ask(context: NodeContext, parameters: Version2) -> Outputs:
    async def send(answer_url: str) -> Outputs | None:
        message, links = parameters.text_of_message, links_of(parameters, answer_url)
        text = "\n\n".join([message, *(f"{label}: {url}" for label, url in links)])
        anchors = "".join(f'<p><a href="{escape(url)}">{escape(label)}</a></p>' for label, url in links)
        html = f'<p style="white-space: pre-line">{escape(message)}</p>{anchors}'
        try:
            mail = _mail(parameters, context.items[0])
            # A retry has other links, so only a mail of this very execution counts as this one.
            await _send(
                context, "0", {**mail, "text": text, "html": html}, parameters.options, fingerprint=context.execution_id
            )
        except NodeError as error:
            return [context.fail_item(0, error)]
        return None

    return await send_and_wait(context, parameters, send)


def _mail(parameters: Version1 | Version2, item: Item) -> Mail:
    copies: Version1 | SendOptions
    if isinstance(parameters, Version1):
        copies, inline, attached = parameters, [], parameters.attachments
    else:
        copies, inline, attached = (
            parameters.options,
            parameters.options.attachments,
            parameters.options.file_attachments,
        )
    if len(senders := parameters.from_email) != 1:
        raise NodeError('"fromEmail" must be one address')
    mail: Mail = {
        "sender": senders[0],
        "to": parameters.to_email,
        "cc": copies.cc_email,
        "bcc": copies.bcc_email,
        "reply_to": parameters.options.reply_to,
        "subject": parameters.subject,
        "text": parameters.text,
        "html": parameters.html,
        "attachments": [*_attachments(item, inline, True), *_attachments(item, attached, False)],
    }
    if not _recipients(mail):
        raise NodeError("the mail has no recipient")
    return mail


def _attachments(item: Item, names: Sequence[str], inline: bool) -> Iterator[Attachment]:
    """As in n8n, an item without any file is sent without attachments."""
    for name in names if item.get("binary") else ():
        yield {"file": file_of(item, name), "name": name, "inline": inline}


def _recipients(mail: Mail) -> list[str]:
    return list(dict.fromkeys(address for _, address in (*mail["to"], *mail["cc"], *mail["bcc"])))


async def _send(
    context: NodeContext, key: str, mail: Mail, options: _Options, fingerprint: str | EllipsisType = ...
) -> Json:
    """The call's idempotency key becomes the Message-ID, by which a mailbox can tell a mail that was sent twice."""
    from engine.sockets.smtp import deliver

    credential, verify = await context.credential("smtp"), not options.allow_unauthorized_certs

    async def send(request: Json) -> Json:
        recorded, unique = request["mail"], request["headers"][KEY_HEADER]
        sender, recipients = recorded["sender"][1], _recipients(recorded)
        content = await compute_on(recorded, compose, recorded, unique, request["date"])
        report = await deliver(credential.data, context.http.guard, sender, recipients, content, verify=verify)
        if "error" in report:
            return report
        return {**report, "envelope": {"from": sender, "to": recipients}, "messageId": message_id(recorded, unique)}

    request, strict = {"mail": mail, "date": context.now(), "headers": {}}, options.fail_on_unknown_outcome
    result = await context.call(
        key,
        request,
        send,
        keyed="always",
        fingerprint=fingerprint,
        protocol=_SMTP,
        fail_if_unknown=strict,
    )
    if "error" in result:
        raise OutcomeUnknown(result["error"]) if strict and not result["unsent"] else NodeError(result["error"])
    return result


NODE_TYPES = [SendEmail()]
