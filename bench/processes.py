"""Starts helper programs, and reads what a process and its descendants use."""

import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import psutil

_QUIET_SHARE_OF_A_CORE = 0.1
_LONGEST_WAIT_SECONDS = 30
_SAMPLE_SECONDS = 0.25


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            for member in family(process.pid):
                with suppress(psutil.NoSuchProcess):
                    member.kill()


@contextmanager
def serving(command):
    """Gives the URL and the pid of a program whose last argument is a socket to listen on."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        with running([*command, descriptor], pass_fds=[descriptor]) as process:
            listener.close()  # so that calls are refused if the program dies
            yield url, process.pid


def family(*pids):
    members = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            members += [parent := psutil.Process(pid), *parent.children(recursive=True)]
    return members


def cpu_seconds(*pids):
    """Children that have ended are included."""
    return _total(pids, lambda member: sum(member.cpu_times()[:4]))


def megabytes(*pids):
    return _total(pids, lambda member: member.memory_info().rss) / 1e6


@contextmanager
def peak_megabytes(*pids):
    """Gives a function that gives the most that they have held since."""
    samples, ended = [megabytes(*pids)], threading.Event()

    def sample():
        while not ended.wait(_SAMPLE_SECONDS):
            samples.append(megabytes(*pids))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield lambda: max(samples)
    finally:
        ended.set()


def wait_until_quiet(*pids):
    deadline, spent = time.monotonic() + _LONGEST_WAIT_SECONDS, cpu_seconds(*pids)
    while time.monotonic() < deadline:
        time.sleep(0.5)
        before, spent = spent, cpu_seconds(*pids)
        if spent - before <= 0.5 * _QUIET_SHARE_OF_A_CORE:
            return


def _total(pids, read):
    total = 0
    for member in family(*pids):
        with suppress(psutil.NoSuchProcess):
            total += read(member)
    return total
