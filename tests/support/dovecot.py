"""A real IMAP server on two loopback ports. Any user may sign in with PASSWORD, and has a mailbox of their own."""

import grp
import imaplib
import os
import pwd
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.programs import free_port, installed, running
from tests.support.servers import self_signed

PASSWORD = 'open "sesame"'
_SETTINGS = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
auth_failure_delay = 0
ssl_cert = <{folder}/localhost.pem
ssl_key = <{folder}/localhost.pem
passdb {{
  driver = passwd-file
  args = username_format=everyone {folder}/passwords
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Account:
    def __init__(self, port, tls_port):
        self.port, self.user = port, uuid.uuid4().hex
        signing_in = {"user": self.user, "password": PASSWORD}
        self.credential = {"host": "127.0.0.1", "port": tls_port, "allowUnauthorizedCerts": True, **signing_in}

    @contextmanager
    def client(self):
        with imaplib.IMAP4("127.0.0.1", self.port) as client:
            client.login(self.user, PASSWORD)
            yield client

    def deliver(self, *mails, mailbox="INBOX", flags=None):
        with self.client() as client:
            for mail in mails:
                assert client.append(mailbox, flags, None, mail)[0] == "OK"

    def unread(self):
        with self.client() as client:
            client.select(readonly=True)
            return [int(uid) for uid in client.uid("search", "UNSEEN")[1][0].split()]


@contextmanager
def dovecot_ports():
    program, port, tls_port = installed("dovecot"), free_port(), free_port()
    user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")  # it serves no mail as root
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        self_signed(folder / "localhost.pem")
        (folder / "passwords").write_text(f"everyone:{{PLAIN}}{PASSWORD}\n")
        owner = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name}
        (folder / "dovecot.conf").write_text(_SETTINGS.format(folder=folder, port=port, tls_port=tls_port, **owner))
        os.chown(folder, user.pw_uid, user.pw_gid)
        with running([program, "-F", "-c", folder / "dovecot.conf"], port):
            yield port, tls_port


@pytest.fixture(scope="module")
def dovecot():
    with dovecot_ports() as ports:
        yield ports


@pytest.fixture
def account(dovecot):
    return Account(*dovecot)
