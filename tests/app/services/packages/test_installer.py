import asyncio
import json
import re
from contextlib import closing
from tempfile import NamedTemporaryFile

import pytest

from app.services.packages.installer import describe
from app.services.packages.names import LOCKS
from engine.packages.catalog import AI, NPM_NAMES, SERVICES, Installation
from tests.support.cluster import ROOT, environment, onceward
from tests.support.forking import Forked
from tests.support.registry import Registry, with_n8n
from tests.support.waiting import eventually
from tests.support.workflows import chain, node, webhook

ACCEPT = "--accept-license"


@pytest.fixture
def registry():
    with closing(Registry()) as registry:
        yield registry


@pytest.fixture
def directory(tmp_path, packages_dir):
    return with_n8n(tmp_path / "packages", packages_dir)


@pytest.fixture
def command(directory, registry):
    return lambda *arguments: onceward(*arguments, packages_dir=directory, **registry.environment)


def state_of(directory):
    return Installation.read(directory).packages, sorted(each.name for each in directory.iterdir())


def test_a_community_package_is_installed_once_without_its_scripts_and_removed(command, registry, directory, tmp_path):
    script = {"postinstall": f"touch {tmp_path}/ran"}
    registry.publish("n8n-nodes-tea", {"Brew": "return 1"}, scripts=script)
    (tmp_path / "it.json").write_text(json.dumps(chain(webhook(), node("Brew", "", type="n8n-nodes-tea.brew"))))
    before = state_of(directory)
    assert "`onceward packages install n8n-nodes-tea`" in command("check", tmp_path / "it.json").stdout

    installed = command("packages", "install", "n8n-nodes-tea", ACCEPT)
    assert installed.returncode == 0, installed.stderr
    assert "Its licence is: MIT" in installed.stderr
    assert not (tmp_path / "ran").exists()
    assert command("check", tmp_path / "it.json").returncode == 0
    listed = json.loads(command("packages", "--json").stdout)
    assert listed[-1] == {"name": "n8n-nodes-tea", "version": "1.0.0", "license": "MIT", "nodes": 1}

    after, registry.asked = state_of(directory), []
    assert command("packages", "install", "n8n-nodes-tea", "n8n").returncode == 0
    assert (state_of(directory), registry.asked) == (after, [])

    assert "n8n is needed by n8n-nodes-tea" in command("packages", "remove", "n8n").stderr
    assert command("packages", "remove", "n8n-nodes-tea").returncode == 0
    assert state_of(directory) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["n8n-nodes-tea"], "add --accept-license"),
        (["n8n-ai"], "Sustainable Use License"),
        (["n8n-nodes-next", ACCEPT], "needs version 2 of n8n's interface"),
        (["n8n-nodes-broken", ACCEPT], "cannot be loaded"),
        (["n8n-nodes-none", ACCEPT], "the download failed"),
        (["left-pad", ACCEPT], "is no package of n8n nodes"),
        (["n8n@1.0.0", ACCEPT], "runs only version 2.41.1"),
        (["n8n-nodes-base@1.0.0", ACCEPT], "runs only version 2.41.1"),
        (["../tea", ACCEPT], "is neither the name of an npm package"),
    ],
)
def test_a_refused_install_names_the_cause_and_changes_nothing(command, registry, directory, arguments, cause):
    registry.publish("n8n-nodes-tea", {"Brew": "return 1"})
    registry.publish("n8n-nodes-next", {"Brew": "return 1"}, api_version=2)
    registry.publish("n8n-nodes-broken", {"Brew": "not JavaScript"})
    registry.publish("left-pad", {})
    before, refused = state_of(directory), command("packages", "install", *arguments)
    assert (refused.returncode, state_of(directory)) == (1, before)
    assert cause in refused.stderr


def test_an_install_that_is_killed_leaves_the_old_state(command, registry, directory):
    registry.publish("n8n-nodes-tea", {"Brew": "return 1"})
    registry.answers_tarballs.clear()
    before = state_of(directory)
    with NamedTemporaryFile() as output:
        given = environment(packages_dir=directory, **registry.environment)
        installer = Forked(["packages", "install", "n8n-nodes-tea", ACCEPT], ROOT, given, output, output)
        eventually(lambda: any(path.endswith(".tgz") for path in registry.asked))
        installer.kill()
        installer.wait()
    assert state_of(directory)[0] == before[0]
    registry.close()
    eventually(lambda: command("packages", "install", "n8n").returncode == 0 and state_of(directory) == before)


def test_the_locks_name_no_host():
    locks = list(LOCKS.glob("*/deno.lock"))
    assert len(locks) == 2
    assert [found for lock in locks for found in re.findall(r"\w+://\S+", lock.read_text())] == []


def test_no_file_under_the_enterprise_licence_is_installed(packages):
    modules = packages.trees[0] / "node_modules"
    own = [file for each in (*modules.glob("n8n-*"), modules / "@n8n") for file in each.rglob("*.js")]
    assert len(own) > 5000
    assert [file for file in own if re.search(r"\.ee[./]", str(file))] == []


def test_every_node_type_loads(packages):
    found = asyncio.run(describe([SERVICES, AI], packages.trees))
    loaded = {f"{NPM_NAMES[name]}.{each['name']}" for name in found for each in found[name]["nodes"]}
    assert len(loaded) > 560
    assert loaded == packages.node_types.keys()
