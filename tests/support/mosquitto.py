"""A real MQTT broker on a loopback port."""

import getpass
import subprocess
from contextlib import closing

import pytest
from paho.mqtt import publish

from tests.support.programs import free_port, installed
from tests.support.waiting import eventually


class Broker:
    def __init__(self, program, folder):
        self.port = free_port()
        self._command = [program, "-c", folder / "mosquitto.conf"]
        self._log = folder / "mosquitto.log"
        self._process = None

    def start(self, *settings):
        lines = [f"user {getpass.getuser()}", "log_type all", f"listener {self.port} 127.0.0.1", "allow_anonymous true"]
        self._command[-1].write_text("\n".join([*lines, *settings, ""]))
        with self._log.open("w") as log:
            self._process = subprocess.Popen(self._command, stderr=log)
        eventually(lambda: self.said(" running") or self._process.poll() is not None)
        assert self._process.poll() is None, self._log.read_text()

    def said(self, text):
        """How often its log holds `text`."""
        return self._log.read_text().count(text)

    def publish(self, topic, *payloads, qos=1, retain=False):
        publish.multiple([(topic, payload, qos, retain) for payload in payloads], "127.0.0.1", self.port)

    def close(self):
        if self._process:
            self._process.kill()
            self._process.wait()


@pytest.fixture
def stopped_broker(tmp_path):
    with closing(Broker(installed("mosquitto"), tmp_path)) as broker:
        yield broker


@pytest.fixture
def broker(stopped_broker):
    stopped_broker.start()
    return stopped_broker
