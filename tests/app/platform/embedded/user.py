"""A process that uses the embedded Postgres, and the tests' handle on it."""

import argparse
import os
import pwd
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from app.platform.embedded import EmbeddedPostgresError, binaries, embedded_postgres
from app.platform.embedded.account import Account

ORDINARY_USER = "nobody"


class User:
    """Starts up, then waits for `enter`."""

    def __init__(self, data_dir, *options):
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__, data_dir, *options],
            cwd=Path(__file__).parents[4],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        assert self.hear() == "waiting"

    def proceed(self):
        print(file=self.process.stdin, flush=True)

    def hear(self):
        return self.process.stdout.readline().strip()

    def enter(self):
        self.proceed()
        return self.hear()

    def leave(self):
        self.process.communicate()
        assert self.process.returncode == 0

    def kill(self):
        self.process.kill()
        self.process.communicate()


def wait_until(condition):
    while not condition():  # pytest-timeout bounds it
        time.sleep(0.005)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--ordinary", action="store_true", help="give up root")
    parser.add_argument("--only-extra", type=Path, help="hide the machine's binaries; the extra is installed here")
    parser.add_argument("--public-copies", type=Path)
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it as ignored

    if options.only_extra:
        os.environ["PATH"] = "/nonexistent"
        binaries.MACHINE_LOCATIONS = ()
        binaries.PUBLIC_COPIES = options.public_copies
        sys.path.insert(0, str(options.only_extra))
    if options.ordinary and os.geteuid() == 0:
        # Only now, and with what it imports late already loaded: Python itself may lie in root's home.
        binaries.metadata.version("pytest")
        if not options.only_extra and not binaries.machine_has_postgres():
            # So may the extra; this is the copy of it that everyone can read.
            sys.path.insert(0, str(binaries.find_binaries(Account.for_new_cluster()).directory.parents[2]))
        entry = pwd.getpwnam(ORDINARY_USER)
        os.setgroups([])
        os.setgid(entry.pw_gid)
        os.setuid(entry.pw_uid)

    print("waiting", flush=True)
    sys.stdin.readline()
    try:
        with embedded_postgres(options.data_dir) as url:
            with suppress(KeyboardInterrupt):
                print(url, flush=True)
                sys.stdin.readline()
                return
            print("interrupted", flush=True)
            sys.stdin.readline()
    except EmbeddedPostgresError as error:
        print(repr(error), flush=True)


if __name__ == "__main__":
    main()
