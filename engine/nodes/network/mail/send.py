"""Send Email: a mail for each item, through an SMTP server."""

from collections.abc import Iterator, Sequence

from engine.context.binary import file_of
from engine.context.calling import CallOptions
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.history.calls import KEY_HEADER, CallProtocol, outcome_of_write
from engine.model.conversion import as_text
from engine.model.errors import NodeError, OutcomeUnknown
from engine.model.parameters import Choice, Flag, Names, Options, Parameter, Parameters, Text
from engine.model.values import Item, Json, Outputs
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
    IGNORED = ("appendAttribution",)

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


class SendOptions(_Options):
    cc_email = _CC
    bcc_email = _BCC
    attachments = Names("The names of the item's files to attach. The HTML can show one as `cid:` and its name.")
    file_attachments = Names("The names of more files to attach.")


class Version2(_Common):
    IGNORED = ("resource",)

    operation = Choice("What to do.", "send", unsupported=["sendAndWait"], fixed=True)
    email_format = Choice("Which of the next two to send.", "text", "html", "both")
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

    async def execute(self, context: NodeContext) -> Outputs:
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


async def _send(context: NodeContext, key: str, mail: Mail, options: _Options) -> Json:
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
    result = await context.call(key, request, send, keyed="always", protocol=_SMTP, fail_if_unknown=strict)
    if "error" in result:
        raise OutcomeUnknown(result["error"]) if strict and not result["unsent"] else NodeError(result["error"])
    return result


NODE_TYPES = [SendEmail()]
