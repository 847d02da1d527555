import os
import shutil

import pytest


@pytest.fixture
def program():
    """Finds a program. Without it a test is skipped, except in CI."""

    def find(name):
        found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
        if not found and not os.environ.get("CI"):
            pytest.skip(f"{name} is not installed")
        assert found, f"{name} is not installed"
        return found

    return find
