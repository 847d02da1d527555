"""Runs another revision of Onceward, from this repository's history, with this interpreter and its libraries."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

from tests.support.cluster import ROOT

_FETCHED = "engine/sandbox/js/libraries"  # which git does not hold


def check_out(revision, folder):
    archive = folder.with_suffix(".tar")
    if subprocess.run(["git", "archive", "--output", archive, "--end-of-options", revision], cwd=ROOT).returncode:
        raise SystemExit(f"git cannot read the revision {revision}")
    shutil.unpack_archive(archive, folder)
    shutil.copytree(ROOT / _FETCHED, folder / _FETCHED)
    return folder


@contextmanager
def cluster_from(stage, root):
    """Its servers run the code in `root`, and make their own schema."""

    def launch(arguments, *, cwd, env, **options):
        command = [sys.executable, "-m", "app", *arguments]
        return subprocess.Popen(command, cwd=root, env=env | {"PYTHONPATH": str(root)}, **options)

    with stage.cluster(launch) as cluster:
        cluster.execute("drop schema onceward cascade")
        yield cluster
