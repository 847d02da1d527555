"""Workflows with a Code node, and the processes that run them."""

import asyncio
import contextlib
import dataclasses

import psutil

from engine.history import events
from engine.history.state import fold
from engine.model.parsing import parse_workflow
from engine.run.runner import Runner
from engine.sandbox import ScriptLimits, ScriptPool
from tests.support.engine import MemoryJournal, created
from tests.support.workflows import chain, node, webhook

SLEEP = "const sleep = (ms) => new Promise((done) => setTimeout(done, ms));"


def code(source, *, each=False, options=None, **flags):
    parameters = {"jsCode": source, "mode": "runOnceForEachItem" if each else "runOnceForAllItems"}
    return node("Code", "code", parameters | {"options": options or {}}, version=2, **flags)


class Running:
    """An execution of one script, started in the background, in the workflow with this id."""

    def __init__(self, runtime, source, workflow_id="wf", items=({},)):
        document = chain(webhook(), code(source))
        self.journal = MemoryJournal([created(document, items)])
        workflow = parse_workflow(document, workflow_id=workflow_id, version_id="v1")
        self.execution = fold("1", workflow, self.journal.history)
        self.runner = Runner(self.execution, self.journal, runtime)
        self.task = asyncio.create_task(self.runner.run())

    async def result(self):
        """The JSON of the first item, or the error's message."""
        await self.task
        run = self.execution.runs[-1]
        return run.error["message"] if run.error else run.outputs[0][0]["json"]

    async def cancel(self):
        self.journal.signal(events.CancelRequested())
        self.runner.look_for_signals()
        await self.task


@contextlib.asynccontextmanager
async def limited(runtime, **limits):
    async with ScriptPool(ScriptLimits(**limits)) as scripts:
        yield dataclasses.replace(runtime, scripts=scripts)


def script_processes(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if any(argument.endswith("code.js") for argument in child.cmdline()):
                found.append(child)
    return found


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
