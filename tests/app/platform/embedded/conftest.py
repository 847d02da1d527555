import os
import pwd
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from app.platform.embedded import EmbeddedPostgresError, embedded_postgres
from tests.app.platform.embedded.user import ORDINARY_USER, User


@pytest.fixture
def open_folder():
    """A folder that, unlike tmp_path, every account can enter."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name).resolve()


@pytest.fixture
def home(open_folder):
    """A private folder of the ordinary user."""
    home = open_folder / "home"
    home.mkdir(mode=0o700)
    if os.geteuid() == 0:
        entry = pwd.getpwnam(ORDINARY_USER)
        os.chown(home, entry.pw_uid, entry.pw_gid)
    return home


@pytest.fixture
def data_dir(tmp_path):
    yield tmp_path / "data"
    shutil.rmtree(tmp_path)  # pytest would keep 40 MB a test


@pytest.fixture
def cluster(data_dir):
    return data_dir / "postgres" / "data"


@pytest.fixture
def start_user(data_dir, open_folder):
    """Start user processes; neither they nor their servers outlive the test. Folders go after them."""
    users, directories = [], set()

    def start(directory, *options):
        users.append(User(directory, *options))
        directories.add(directory)
        return users[-1]

    yield start
    for user in users:
        if user.process.returncode is None:
            user.process.communicate()
    for directory in directories:
        if (directory / "postgres/data/postmaster.pid").exists():
            with suppress(EmbeddedPostgresError), embedded_postgres(directory):
                pass
