"""A real RabbitMQ broker on two loopback ports. The second takes TLS, and signs clients in by their certificate."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pika
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
    load_pem_private_key,
)

from tests.support.programs import free_port, installed, running
from tests.support.servers import self_signed

USER, PASSWORD = "billing", "open sesame"
_SETTINGS = """
listeners.tcp.1 = 127.0.0.1:{port}
listeners.ssl.1 = 127.0.0.1:{tls_port}
distribution.listener.interface = 127.0.0.1
default_user = {user}
default_pass = {password}
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
ssl_cert_login_from = common_name
ssl_options.cacertfile = {pem}
ssl_options.certfile = {pem}
ssl_options.keyfile = {pem}
ssl_options.verify = verify_peer
"""


class Rabbit(NamedTuple):
    port: int
    tls_port: int
    pem: Path

    @property
    def credential(self):
        return {"hostname": "127.0.0.1", "port": self.port, "username": USER, "password": PASSWORD}

    def client_certificate(self):
        """A credential's fields for USER. The broker takes none that is signed by itself."""
        pem, key = self.pem.read_bytes(), ec.generate_private_key(ec.SECP256R1())
        issuer, name = x509.load_pem_x509_certificate(pem), x509.Name.from_rfc4514_string(f"CN={USER}")
        validity = issuer.not_valid_before_utc, issuer.not_valid_after_utc
        builder = x509.CertificateBuilder(issuer.subject, name, key.public_key(), 2, *validity)
        signed = builder.sign(load_pem_private_key(pem, None), hashes.SHA256())
        locked = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"phrase"))
        return {"cert": signed.public_bytes(Encoding.PEM).decode(), "key": locked.decode(), "passphrase": "phrase"}

    @contextmanager
    def channel(self):
        parameters = pika.ConnectionParameters(
            "127.0.0.1", self.port, credentials=pika.PlainCredentials(USER, PASSWORD)
        )
        with pika.BlockingConnection(parameters) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            yield channel

    def publish(self, key, *bodies, exchange="", **properties):
        with self.channel() as channel:
            for body in bodies:
                channel.basic_publish(exchange, key, body, pika.BasicProperties(**properties), mandatory=True)

    def counts(self, queue):
        """Of the messages that are ready, and of the consumers."""
        with self.channel() as channel:
            state = channel.queue_declare(queue, passive=True).method
            return state.message_count, state.consumer_count


@contextmanager
def running_rabbit():
    # Debian's command on the PATH changes to the system's user and folders.
    program, mapper = installed("/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server"), installed("epmd")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder, mapper_port = Path(name), free_port()
        rabbit = Rabbit(free_port(), free_port(), folder / "localhost.pem")
        self_signed(rabbit.pem)
        (folder / "rabbitmq.conf").write_text(_SETTINGS.format(user=USER, password=PASSWORD, **rabbit._asdict()))
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": name,
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(mapper_port),
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": f"{name}/rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": f"{name}/plugins",
            "RABBITMQ_ENABLED_PLUGINS": "rabbitmq_auth_mechanism_ssl",
            "RABBITMQ_MNESIA_BASE": name,
            "RABBITMQ_LOG_BASE": name,
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false",
        }
        with (
            running([mapper], mapper_port, env=environment),
            running([program], rabbit.port, rabbit.tls_port, env=environment, cwd=folder),
        ):
            yield rabbit


@pytest.fixture(scope="module")
def rabbit():
    with running_rabbit() as started:
        yield started
