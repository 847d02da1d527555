"""Starts `onceward` in a process of its own, forked from one that has done the imports, which are most of a start."""

import gc
import multiprocessing
import os
import resource
import sys

from litestar import Litestar

import app.cli
import app.server.group.supervisor
import app.server.serving
import app.web.console.site  # noqa: F401 (the command imports these late)
from app.__main__ import main
from engine.model.zones import zone_name
from engine.nodes.registry import node_types

node_types()
zone_name("UTC")  # lists the time zones
Litestar(logging_config=None, openapi_config=None)  # imports its plugins
gc.freeze()  # or each process would copy every page that its collector walks over
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["pytest", __name__])


class Forked:
    """As much of `subprocess.Popen` as tests need."""

    def __init__(self, arguments, cwd, env, stdout, stderr, open_files=None, start_new_session=False):
        given = arguments, cwd, env, open_files, start_new_session, stdout.name, stderr.name
        self._process = _context.Process(target=_run, args=given)
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def send_signal(self, number):
        os.kill(self.pid, number)

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "the process has not ended"
        return self.poll()


def _run(arguments, cwd, env, open_files, start_new_session, *outputs):
    if start_new_session:
        os.setsid()
    if open_files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["onceward", *arguments]
    main()
