"""The workflows of the conformance cases, as files would hold them."""

import json
import re
from pathlib import Path

from tests.conformance.runner import read_cases

_CASES = Path(__file__).parents[1] / "conformance" / "cases"


def case_workflows(files="*.jsonl"):
    """By `case id:alias`, with plain values in place of the runner's placeholders."""
    return {
        f"{case['id']}:{alias}": _filled(workflow)
        for file in sorted(_CASES.glob(files))
        for case in read_cases(file)
        for alias, workflow in case.get("workflows", {}).items()
    }


def _filled(workflow):
    text = re.sub(r"%(MOCK|BASE)%", "http://127.0.0.1", json.dumps(workflow))
    return json.loads(re.sub(r"%(RUN|(WF|CRED|VAR):[\w-]+)%", "some", text))
