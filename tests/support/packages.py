"""n8n's packages, installed once by `make packages`, and a stand-in for the services that their nodes call."""

import os
from pathlib import Path

import pytest

from engine.packages.catalog import AI, Installation, installed
from tests.conformance.upstream import make_authority, start_proxy
from tests.support.cluster import ROOT
from tests.support.programs import free_port

DIRECTORY = Path(os.environ.get("TEST_PACKAGES_DIR") or ROOT / ".venv" / "packages")


@pytest.fixture(scope="session")
def packages_dir():
    """Without them the test is skipped, except in CI."""
    if AI not in Installation.read(DIRECTORY).packages:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("n8n's packages are not installed: run `make packages`")
    return DIRECTORY


@pytest.fixture
def packages(packages_dir):
    """For code that runs in this process."""
    installed.use(lambda: packages_dir)
    return installed()


@pytest.fixture(autouse=True)
def _no_packages_unless_asked_for():
    yield
    installed.use(None)


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    """The environment in which a server's HTTPS calls reach only the replies of `upstream.scripted`."""
    authority, port = tmp_path_factory.mktemp("authority"), free_port()
    make_authority(authority)
    start_proxy(port, authority)
    proxies = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), f"http://127.0.0.1:{port}")
    return {**proxies, "NO_PROXY": "127.0.0.1,localhost", "SSL_CERT_FILE": str(authority / "ca.pem")}


@pytest.fixture(scope="module")
def packaged_server(shared_cluster, packages_dir, services):
    """One server with the packages for a whole module."""
    return shared_cluster.start(packages_dir=packages_dir, **services)
