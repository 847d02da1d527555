import re

from app.platform.settings import Settings
from ops import settings_reference
from tests.support.cluster import ROOT


def test_the_page_is_current():
    written = settings_reference.PAGE.read_text("utf-8")
    assert written == settings_reference.page(), "run: python -m ops.settings_reference"
    assert "| `ONCEWARD_LEASE_SECONDS` | 15 |" in written


def test_the_manual_names_only_settings_that_exist():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    named = {name.lower() for page in pages for name in re.findall(r"ONCEWARD_(\w+)", page.read_text("utf-8"))}
    assert named - {"test_database_url", "url"} == set(Settings.model_fields)
