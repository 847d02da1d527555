"""The wait of `onceward credentials sign-in`."""

import asyncio
import os
import select
import sys
from collections.abc import Iterator
from urllib.parse import parse_qsl

from app.cli.output import print_note
from app.platform.errors import BadInput, Conflict
from app.services.credentials.signing_in import Begun, SignIns

_POLL_SECONDS = 0.2


async def until_signed_in(sign_ins: SignIns, begun: Begun) -> None:
    """An instance finishes it when the browser comes back. If none is there, the browser's address does as well."""
    typed = _typed_lines()
    while (row := await sign_ins.find(begun.state))["outcome"] is None:
        if address := next(typed, ""):
            query = dict(parse_qsl(address.strip("\"'<>").partition("?")[2].partition("#")[0]))
            try:
                if query.get("state") != begun.state:
                    raise BadInput("that is not the address on which this sign-in ended")
                if not row["taken"]:
                    await sign_ins.finish(row, query)
            except BadInput as error:
                print_note(f"{error}; paste all of it, from {begun.redirect_uri} on.")
        else:
            await asyncio.sleep(_POLL_SECONDS)
    if row["outcome"]:
        raise Conflict(row["outcome"])


def _typed_lines() -> Iterator[str]:
    """Never blocks: it gives an empty line while there is none."""
    unfinished = b""
    while True:
        if not select.select([sys.stdin], [], [], 0)[0]:
            yield ""
            continue
        read = os.read(sys.stdin.fileno(), 65536)
        *lines, unfinished = (unfinished + (read or b"\n")).split(b"\n")
        yield from (line.decode(errors="replace").strip() for line in lines)
        if not read:
            return
