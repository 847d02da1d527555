"""An SMTP server on loopback, in the test's own event loop, that remembers what it was sent."""

import asyncio
import contextlib
from email import message_from_bytes, policy

from aiosmtpd.smtp import SMTP, AuthResult

USER, PASSWORD = "billing", "öpen sesame"


class Postbox:
    def __init__(self):
        self.port = None
        self.envelopes = []
        self.answers = []  # to the next mails, where None hangs up

    @property
    def mails(self):
        return [message_from_bytes(each.content, policy=policy.SMTPUTF8) for each in self.envelopes]

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.startswith("nobody"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        envelope.is_encrypted = server.transport.get_extra_info("ssl_object") is not None
        envelope.is_signed_in = bool(session.authenticated)
        self.envelopes.append(envelope)
        if (answer := self.answers.pop(0) if self.answers else "250 queued") is None:
            server.transport.abort()
        return answer


def _authenticate(server, session, envelope, mechanism, given):
    is_right = (given.login.decode(), given.password.decode()) == (USER, PASSWORD)
    return AuthResult(
        success=is_right, handled=False, message=None if is_right else f"535 not {given.password.decode()}"
    )


@contextlib.asynccontextmanager
async def postbox_serving(tls=None, starttls=None):
    postbox = Postbox()
    settings = {"authenticator": _authenticate, "auth_require_tls": False, "enable_SMTPUTF8": True}
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(postbox, hostname="localhost", tls_context=starttls, **settings), "127.0.0.1", 0, ssl=tls
    )
    with contextlib.closing(server):
        postbox.port = server.sockets[0].getsockname()[1]
        yield postbox
