"""Ends a child with this process, even if that is killed and the child is too busy to see its input close.

That needs Linux. Elsewhere a busy child lasts for ten times its time limit.
"""

import fcntl
import os
import sys


class Lifeline:
    """A pipe that is never written to. When its writing end closes, Linux sends the child SIGIO, which is fatal."""

    IS_SUPPORTED = sys.platform == "linux"

    def __init__(self) -> None:
        self.childs_end, self._own_end = os.pipe()

    def tie(self, pid: int) -> None:
        fcntl.fcntl(self.childs_end, fcntl.F_SETOWN, pid)
        fcntl.fcntl(self.childs_end, fcntl.F_SETFL, os.O_ASYNC)

    def close(self) -> None:
        os.close(self.childs_end)
        os.close(self._own_end)
