import gc
import sys
import zlib

import pytest
import structlog
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.postgres",
    "tests.support.cluster",
    "tests.support.daemons",
    "tests.support.dovecot",
    "tests.support.mosquitto",
    "tests.support.rabbitmq",
    "tests.support.packages",
    "tests.support.recording_upstream",
    "tests.support.scheduler",
    "tests.support.shop_package",
    "tests.support.storage",
    "tests.support.timeline",
    "tests.support.workers",
]

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_collection_modifyitems(config, items):
    """For several workers: long files go first, and the rest are mixed, so that some compute while others wait."""
    if hasattr(config, "workerinput"):
        long = {item.path for item in items if item.get_closest_marker("long")}
        items.sort(key=lambda item: (item.path not in long, zlib.crc32(item.nodeid.partition("::")[0].encode())))


def pytest_collection_finish():
    """As in a server: what is loaded by now stays, so the collector need not walk it, nor run so often."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def _logs_on_standard_error():
    """A command that runs in this process would otherwise configure its logs for every later test."""
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.__stderr__))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("app.cli.database.configure_logs", lambda level: None)
        yield
