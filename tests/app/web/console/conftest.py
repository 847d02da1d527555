import pytest

from tests.support.console import logged_in


@pytest.fixture
def visitor(server):
    return logged_in(server)
