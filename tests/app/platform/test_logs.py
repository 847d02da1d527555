"""Configuring logs changes the whole process, so this one has its own."""

import json
import os
import subprocess
import sys

from tests.support.cluster import ROOT

SCRIPT = """
import asyncio, logging, sys, structlog
from app.platform.logs import configure_logs

secret = sys.argv[1]
configure_logs("info")

def charge(card):
    try:
        {}[card]
    except KeyError as error:
        error.add_note(card)
        raise ExceptionGroup(card, [OSError(28, card)]) from error

async def forget_a_failure():
    async def fail():
        raise ValueError(secret)
    asyncio.create_task(fail())
    asyncio.get_running_loop().call_soon(charge, secret)
    await asyncio.sleep(0)

try:
    charge(secret)
except Exception as error:
    structlog.get_logger().exception("ours")
    logging.getLogger("library").exception("status %d for %s: %s", 503, secret, error)
asyncio.run(forget_a_failure())
"""


def test_an_exception_shows_its_place_and_type_and_never_its_message():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, "hunter2"], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert "hunter2" not in done.stderr
    lines = {line["event"].strip(): line["exception"] for line in map(json.loads, done.stderr.splitlines())}
    assert lines.keys() == {
        "ours",
        "status 503 for <str>: <ExceptionGroup>",
        "Task exception was never retrieved",
        "Exception in callback charge",
    }
    assert all(part in lines["ours"] for part in ("in charge", "KeyError", "OSError [errno 28]", "ExceptionGroup"))


def test_a_log_that_cannot_be_written_stops_nothing():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as broken:
        command = [sys.executable, "-c", f"{SCRIPT}print('went on')", "x"]
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=broken, text=True, check=False)
    assert done.stdout == "went on\n"
