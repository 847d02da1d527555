"""How a member takes the connections that the supervisor has accepted."""

import asyncio
import socket
from types import SimpleNamespace

from app.server.group.balancing import Inlet


async def test_a_process_that_a_member_starts_does_not_inherit_a_callers_connection():
    adopted = asyncio.Future()
    server = SimpleNamespace(adopt=adopted.set_result, open_connections=0, before_shutdown=[])
    supervisors_end, members_end = socket.socketpair()
    with supervisors_end, socket.socket() as accepted:
        Inlet(members_end, server)
        socket.send_fds(supervisors_end, [b"."], [accepted.fileno()])
        with await adopted as connection:
            is_inherited = connection.get_inheritable()
        server.before_shutdown[0]()
    assert not is_inherited
