"""PgQueuer, as the worker of a queue. Its program is programs/pgqueuer_app.py."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from bench.backlog import Backlog
from bench.processes import running
from tests.support.postgres import fresh_database

_PROGRAM = Path(__file__).with_name("programs") / "pgqueuer_app.py"
_UNFINISHED = "select exists (select from pgqueuer)"
# It keeps no results, only that a job succeeded.
_DONE = """
    select array[
        count(distinct job_id) filter (where status = 'successful'), extract(epoch from max(created) - min(created))
    ]::float8[]
    from pgqueuer_log where status in ('picked', 'successful')
"""


@contextmanager
def backlog(stage, count):
    command = [stage.python_with("pgqueuer"), _PROGRAM]
    with fresh_database(stage.postgres_url) as url:
        subprocess.check_call([*command, "fill", url, str(count)])
        yield Backlog("PgQueuer", url, lambda copy: running([*command, "work", copy]), _UNFINISHED, _DONE)
