"""The README's function, on an SDK that is installed in an environment without the server's code."""

import ast
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv

import pytest

from tests.support.cluster import ROOT
from tests.support.waiting import eventually

SDK = ROOT / "sdk"


def run(*command):
    subprocess.run(command, check=True, capture_output=True)


def wheel_in(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, SDK)
    return next(folder.glob("*.whl"))


def git_url_in(folder):
    shutil.copytree(SDK, folder / "sdk", ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "SDK"]):
        run(*git, *command)
    return f"git+file://{folder}#subdirectory=sdk"


@pytest.fixture(params=[wheel_in, git_url_in])
def python(request, tmp_path):
    """It borrows our installed libraries, so that no registry is needed."""
    venv.create(home := tmp_path / "venv", symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))  # its own .pth files are not read
    offline = "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"
    run(home / "bin/python", "-m", "pip", "install", *offline, request.param(tmp_path / "source"))
    assert (packages / "onceward/py.typed").exists()
    return home / "bin/python"


def test_the_readmes_function_outlives_its_worker_and_then_the_server(python, cluster, workers, tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    held = f"while not __import__('os').path.exists(f'{tmp_path}/{{what}}'): time.sleep(0.01)"
    (source := tmp_path / "shop.py").write_text(code.replace("time.sleep(5)", held))
    server = cluster.start()
    first = workers.start(source, server, python=python)
    cluster.background(server.call, "shop", b'"tea"', {"content-type": "application/json"})
    (tmp_path / "charge tea").touch()
    eventually(lambda: "pack tea" in first.output)
    first.kill()
    server.kill()
    cluster.expire_leases(server)

    (tmp_path / "pack tea").touch()
    (tmp_path / "ship tea").touch()
    server = cluster.start()
    second = workers.start(source, server, python=python)
    (execution_id,) = cluster.column("select id from onceward.executions")
    assert server.result(execution_id)["result"] == ["charge tea: done", "pack tea: done", "ship tea: done"]
    assert re.findall(r"^(\w+) tea$", first.output + second.output, re.MULTILINE) == ["charge", "pack", "pack", "ship"]


def test_it_imports_only_what_it_declares():
    declared = tomllib.loads((SDK / "pyproject.toml").read_text())["project"]["dependencies"]
    imported = set()
    for path in (SDK / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
                imported |= {name.partition(".")[0] for name in names}
    optional = {"onceward", "opentelemetry", "pydantic_core"}  # the last comes with Pydantic
    wanted = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in declared}
    assert imported - sys.stdlib_module_names - optional == wanted
