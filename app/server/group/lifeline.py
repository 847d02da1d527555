"""Ends a member together with its supervisor, however that ends."""

import os
import signal
import sys
import threading


def hold() -> None:
    """Standard input is a pipe that only the supervisor holds. A thread watches it, since the event loop may hang."""
    threading.Thread(target=_die_at_end_of_input, name="lifeline", daemon=True).start()


def _die_at_end_of_input() -> None:
    try:
        os.read(sys.stdin.fileno(), 1)
    finally:
        os.kill(os.getpid(), signal.SIGKILL)
