"""The wheel, installed in an environment that sees our dependencies but not this checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from deno import find_deno_bin

from tests.support.cluster import ROOT

COMMON_NAMES = ("app", "engine", "scheduler", "sql", "examples", "onceward")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that this is tested too."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT], check=True)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def command(wheel, tmp_path_factory):
    home = tmp_path_factory.mktemp("venv")
    venv.create(home, symlinks=True)
    install = ["install", "--no-deps", "--no-index", "--no-compile", wheel]
    subprocess.run([sys.executable, "-m", "pip", "--python", home / "bin/python", *install], check=True)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))  # its own .pth files are not read
    (home / "bin/deno").symlink_to(find_deno_bin())
    return home / "bin/onceward"


def test_it_installs_one_package_and_leaves_the_name_onceward_free(wheel):
    with zipfile.ZipFile(wheel) as archive:
        installed = {Path(name).parts[0] for name in archive.namelist()}
    assert {name for name in installed if not name.endswith(".dist-info")} == {"onceward_server"}


def test_it_serves_its_examples_among_a_users_modules_of_the_same_names(command, migrated_url, tmp_path):
    for name in COMMON_NAMES:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s module was imported')")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ONCEWARD_")}
    environment |= {"PYTHONPATH": str(tmp_path), "ONCEWARD_DATABASE_URL": migrated_url}
    serve = [command, "serve", "--examples", "--port", "0"]
    with subprocess.Popen(serve, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            greeting, _, url = server.stdout.readline().strip().rpartition(" ")
            assert greeting == "Onceward is serving"
            call = Request(f"{url}/webhook/hello", b'{"name": "Ada"}', {"content-type": "application/json"})
            with urlopen(call) as answer:
                assert "Ada" in json.dumps(json.load(answer))
            for page in ("/console/login", "/api/v1/docs"):  # their templates are read from the package
                with urlopen(url + page) as answer:
                    assert answer.headers.get_content_type() == "text/html"
        finally:
            server.terminate()
    assert server.returncode == 0
