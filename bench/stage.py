"""What the scenarios of one run share: one Postgres, and peers that start once, when they are first needed."""

import inspect
import tempfile
import time
import traceback
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import psutil
from rich.console import Console

from app.platform.embedded import embedded_postgres
from app.server.open_files import raise_limit
from bench import contenders
from bench.figures import compared
from bench.floor import floor
from bench.lab import cluster_on
from bench.peers import install
from bench.peers.n8n import start_n8n
from bench.report import report, save
from bench.scenarios import WITH_N8N
from bench.turns import load_rows, per_round, take_turns
from bench.workloads import GREETING
from engine.packages.catalog import AI, Installation
from tests.support import packages
from tests.support.cluster import spawn
from tests.support.postgres import query

PEERS = ("n8n", "dbos", "pgqueuer")


class Stage:
    def __init__(self, out, *, against=(), peers=None, url="", api_key=""):
        self.against, self.url = () if url else against, url
        self._out, self._peers, self._api_key = out, peers, api_key
        self._stack, self._n8n_stack, self._n8n, self._versions = ExitStack(), ExitStack(), None, {}

    def play(self, scenarios):
        """Runs and reports each (scenario, flags) by name. Gives the names of those that failed."""
        raise_limit()
        console, failed = Console(stderr=True), []
        with self._stack, self._n8n_stack:
            for number, (name, (scenario, flags)) in enumerate(scenarios.items(), 1):
                console.rule(f"{name} ({number} of {len(scenarios)})")
                began = time.monotonic()
                try:
                    self._play(name, scenario, flags)
                    console.print(f"{time.monotonic() - began:.0f} s, saved as {self._out / name}.{{json,md,png}}")
                except (Exception, SystemExit) as error:
                    console.print(error if isinstance(error, SystemExit) else traceback.format_exc(), markup=False)
                    failed.append(name)
        return failed

    def _play(self, name, scenario, flags):
        if name not in WITH_N8N:
            self.stop_n8n()
        self._versions = {"deployment": self.url} if self.url else {"Postgres": self._postgres_version}
        cpu_times = psutil.cpu_times()
        rows = scenario(self, **flags) if "stage" in inspect.signature(scenario).parameters else scenario(**flags)
        report(name, rows)
        save(self._out, name, rows, flags=flags, versions=self._versions, cpu_times_before=cpu_times)

    @cached_property
    def folder(self):
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="onceward-bench-")))

    @cached_property
    def postgres_url(self):
        return self._stack.enter_context(embedded_postgres(self.folder))

    @cached_property
    def postgres_pid(self):
        checkpointer = query(self.postgres_url, "select pid from pg_stat_activity where backend_type = 'checkpointer'")
        return psutil.Process(checkpointer).ppid()

    @cached_property
    def _postgres_version(self):
        names = ("server_version", "synchronous_commit", "fsync", "shared_buffers")
        version, *settings = (query(self.postgres_url, f"show {name}") for name in names)
        return f"{version.split()[0]} ({', '.join(map(' '.join, zip(names[1:], settings, strict=True)))})"

    def cluster(self, launch=spawn):
        return cluster_on(self.postgres_url, launch=launch)

    def python_with(self, library):
        self._versions[library] = install.LIBRARIES[library][0].partition("==")[2]
        return install.python_with(library, self._peers_folder)

    def n8n(self):
        if not self._n8n:
            self._n8n = self._n8n_stack.enter_context(start_n8n(self._peers_folder, self.postgres_url))
        self._versions |= self._n8n.versions
        return self._n8n

    def stop_n8n(self):
        self._n8n = None
        self._n8n_stack.close()

    @property
    def _peers_folder(self):
        return self._peers.resolve() if self._peers else self.folder / "peers"

    @contextmanager
    def serving(self, workload):
        """Onceward and those that it is compared with on a webhook, each ready to take this workload."""
        with ExitStack() as stack:
            if self.url:
                entrants = [contenders.deployment(contenders.Api(self.url, self._api_key), workload)]
            else:
                cluster = stack.enter_context(self.cluster())
                settings = {"packages_dir": _packages_dir()} if workload.credential else {}
                entrants = [contenders.onceward(cluster, [cluster.start(**settings)], workload)]
                entrants += [floor(self.postgres_url)] if workload is GREETING else []
                entrants += [self.n8n().serving(workload)] if "n8n" in self.against else []
            yield [stack.enter_context(each) for each in entrants]

    def race(self, workload, targets, **size):
        """Rows with everybody's rate, and Onceward's against each of the others."""
        with self.serving(workload) as entrants:
            loads = take_turns(entrants, **size)
        return load_rows(loads) + compared("times its rate", per_round(loads, "rate"), targets)


def _packages_dir():
    if AI not in Installation.read(packages.DIRECTORY).packages:
        raise SystemExit("An agent needs n8n's packages: run `make packages`")
    return packages.DIRECTORY
