"""How a function under test shows what it has done, and waits for the test's word."""

import os
import time
from pathlib import Path

FOLDER = Path(os.environ["PROBES"])


def mark(name, text):
    with (FOLDER / f"{name}.marks").open("a") as marks:
        marks.write(f"{text}\n")


def is_open(name):
    return (FOLDER / f"{name}.gate").exists()


def wait_at(name):
    while not is_open(name):
        time.sleep(0.01)
