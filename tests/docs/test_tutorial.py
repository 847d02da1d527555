"""docs/tutorial.md, typed into a shell. Only its installation is left out, and its ports are free ones."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from tests.support.cluster import ROOT, environment
from tests.support.programs import free_port
from tests.support.waiting import eventually

FILE = r"as `(?P<file>[\w.]+)`:\n\n```\w+\n(?P<text>(?s:.*?))```"
COMMAND = r"^\$ (?P<command>.*)\n(?P<shown>(?:(?!\$ |```).*\n)*)"
STEP = re.compile(f"{FILE}|{COMMAND}", re.MULTILINE)
ONLY_LOOKS = ("cat ", "onceward executions")


class Shell:
    def __init__(self, process):
        self._process = process

    def run(self, command):
        print(f'{command}\necho "exit status $?"', file=self._process.stdin, flush=True)
        output = ""
        while not (line := self._process.stdout.readline()).startswith("exit status"):
            assert line, "the shell has ended"
            output += line
        return int(line.split()[-1]), output

    def shows(self, command, shown):
        return matches(shown, self.run(command)[1])


@contextmanager
def shell_in(folder):
    (command := folder / "onceward").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m app "$@"\n')
    command.chmod(0o755)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = environment() | {"PATH": path, "PYTHONPATH": str(ROOT), "NO_PROXY": "127.0.0.1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash"], cwd=folder, env=variables, **pipes) as process:
        shell = Shell(process)
        try:
            yield shell
        finally:
            # A killed server leaves its Postgres running, and any later command stops that.
            shell.run('kill $(jobs -p); wait; [ -z "$ONCEWARD_DATA_DIR" ] || onceward status')


def matches(shown, output):
    """In the page, … stands for what differs from run to run, and so do digits and the width of columns."""
    words = (re.sub(r"\d+", r"\\d+", re.escape(word)).replace("…", ".*") for word in shown.split())
    return re.fullmatch(r"\s+".join(words), output.strip(), re.DOTALL)


@pytest.mark.long
def test_the_order_survives_the_crash(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    page = page.replace("5678", str(free_port())).replace("8000", str(free_port()))
    with shell_in(tmp_path) as shell:
        for step in STEP.finditer(page):
            if step["file"]:
                (tmp_path / "tutorial" / step["file"]).write_text(step["text"])
                continue
            command, shown = step["command"], step["shown"]
            if command.startswith(ONLY_LOOKS):
                eventually(partial(shell.shows, command, shown))
            status, output = shell.run(command)
            assert status == 0, output
            assert matches(shown, output), output
        assert (tmp_path / "tutorial/shop.log").read_text().count("/charge") == 2
        assert shell.run("wait $server && onceward verify")[0] == 0
