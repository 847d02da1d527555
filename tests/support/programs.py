"""For tests that start a program of the machine's."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress

import pytest

from tests.support.waiting import eventually


def installed(*names):
    """The first of them that there is. Without any, the test is skipped, except in CI."""
    path = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    for name in names:
        if program := shutil.which(name, path=path):
            return program
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


@contextmanager
def running(command, *ports, **options):
    """A server, from when it listens on those loopback ports. It is killed together with what it has started."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
        )
        try:
            eventually(lambda: process.poll() is not None or all(map(_listens, ports)), seconds=150)
            assert process.poll() is None, os.pread(log.fileno(), 2**16, 0).decode()
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
