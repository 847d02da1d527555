"""Hands one mail to an SMTP server."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from aiosmtplib import SMTP, SMTPException, SMTPRecipientRefused, SMTPResponseException

from engine.http import AddressGuard, Secrets
from engine.http.messages import NoAnswer
from engine.http.redaction import redacted
from engine.model.values import Json
from engine.sockets import tcp
from engine.sockets.tls import tls_context

_COMMAND_SECONDS = 60
_DATA_SECONDS = 600  # RFC 5321 asks for this long, since giving up sooner may send the mail twice
_QUIT_SECONDS = 2


async def deliver(
    data: Mapping[str, Json], guard: AddressGuard, sender: str, recipients: Sequence[str], mail: bytes, *, verify: bool
) -> Json:
    """`data` is the credential's. Gives what the server said, or else a `NoAnswer`."""
    host, port = data["host"].strip(), data.get("port", 465)
    client, step, is_sent = SMTP(hostname=host, timeout=_COMMAND_SECONDS), f"cannot connect to {host}:{port}", False
    try:
        await _connect(client, data, guard, host, port, verify)
        if data.get("user"):
            step = "cannot sign in to the mail server"
            await client.login(data["user"], data.get("password", ""))
        step, began = "the mail server did not take the mail", time.monotonic()
        rejected = await _address(client, sender, recipients, len(mail))
        extensions, addressed = client.last_ehlo_response, time.monotonic()
        await guard.confirm_ownership()
        is_sent = True
        answer = await client.data(mail, timeout=_DATA_SECONDS)
        report = {
            "accepted": [each for each in recipients if each not in rejected],
            "rejected": rejected,
            "ehlo": extensions.message.splitlines()[1:] if extensions else [],
            "envelopeTime": round((addressed - began) * 1000),
            "messageTime": round((time.monotonic() - addressed) * 1000),
            "messageSize": len(mail),
            "response": _readable(f"{answer.code} {answer.message}"),
        }
        with suppress(SMTPException, OSError):
            await client.quit(timeout=_QUIT_SECONDS)
    except (SMTPException, OSError, ValueError) as error:
        if isinstance(error, SMTPResponseException) and error.code >= 400:
            failure = NoAnswer(error=_readable(f"{step}: {error.code} {error.message}"), code="EREFUSED", unsent=True)
        else:
            step = "the mail server did not confirm the mail" if is_sent else step
            failure = NoAnswer(error=f"{step}: {tcp.reason_of(error)}", code="ECONNECTION", unsent=not is_sent)
        return redacted(failure, [Secrets(keys=[data.get("password", "")])])
    finally:
        client.close()
    return report


async def _connect(
    client: SMTP, data: Mapping[str, Json], guard: AddressGuard, host: str, port: int, verify: bool
) -> None:
    context, secure = await asyncio.to_thread(tls_context, host, verify), data.get("secure", True)
    opened = await tcp.connect(guard, host, port)
    own = opened.getsockname()[0]  # the machine's name is seldom one that a server accepts
    await client.connect(
        sock=opened,
        local_hostname=data.get("hostName", "").strip() or (f"[IPv6:{own}]" if ":" in own else f"[{own}]"),
        use_tls=secure,
        start_tls=False if secure or data.get("disableStartTls") else None,
        tls_context=context,
    )


async def _address(client: SMTP, sender: str, recipients: Sequence[str], size: int) -> list[str]:
    """Gives the recipients that the server has refused. Raises if that is all of them."""
    if client.is_ehlo_or_helo_needed:
        with suppress(SMTPResponseException):  # then `mail` greets an old server in its own way
            await client.ehlo()
    options = [f"SIZE={size}"] if client.supports_extension("size") else []
    if not all(map(str.isascii, [sender, *recipients])):
        if not client.supports_extension("smtputf8"):
            raise ValueError("it takes only ASCII in front of an address's @")
        options.append("SMTPUTF8")
    await client.mail(sender, options=options, encoding="utf-8")
    rejected = []
    for recipient in recipients:
        try:
            await client.rcpt(recipient, encoding="utf-8")
        except SMTPRecipientRefused:
            rejected.append(recipient)
            if len(rejected) == len(recipients):
                raise
    return rejected


def _readable(text: str) -> str:
    """The library keeps bytes that are not UTF-8 as surrogates."""
    return text.encode(errors="replace").decode()
