"""For tests that start a program of the machine's."""

import os
import shutil
import socket

import pytest


def installed(*names):
    """The first of them that there is. Without any, the test is skipped, except in CI."""
    path = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    for name in names:
        if program := shutil.which(name, path=path):
            return program
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]
