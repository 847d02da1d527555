import pytest

from tests.support.crashes import crash_before_commit, held_commit
from tests.support.relay import cuttable
from tests.support.triggers import Watched, credential
from tests.support.waiting import eventually
from tests.support.workflows import node


def imap(server, account, parameters=None, version=2.1, **data):
    credentials = credential(server, "imap", **account.credential | data)
    return node("Mail", "emailReadImap", parameters or {}, credentials=credentials) | {"typeVersion": version}


def mails(*subjects):
    return [f"Subject: {each}\r\n\r\ntext\r\n".encode() for each in subjects]


def subjects(workflow, count=0):
    return [item["subject"] for item in workflow.items(count)]


@pytest.mark.parametrize("secure", [True, False])
def test_each_unread_mail_starts_an_execution_and_is_then_read(shared_cluster, server, account, secure):
    account.deliver(*mails("read"), flags=r"\Seen")
    account.deliver(*mails("waiting"))
    trigger = imap(server, account, **{} if secure else {"secure": False, "port": account.port})
    workflow = Watched(shared_cluster, server, trigger)
    assert subjects(workflow, 1) == ["waiting"]
    for count in (2, 3):
        account.deliver(*mails(count))
        workflow.items(count)
    assert subjects(workflow) == ["waiting", *"23"]
    eventually(lambda: account.unread() == [])
    assert workflow.events("listener.failed") == []
    workflow.do("unpublish")


@pytest.mark.parametrize(("version", "started"), [(2, ["old", "new"]), (2.1, ["new"])])
def test_from_version_2_1_it_begins_with_todays_mails(shared_cluster, server, account, version, started):
    with account.client() as client:
        client.append("INBOX", None, '"01-Jan-2020 00:00:00 +0000"', *mails("old"))
    workflow = Watched(shared_cluster, server, imap(server, account, version=version))
    workflow.wait_for("listener.connected")
    account.deliver(*mails("new"))
    assert subjects(workflow, len(started)) == started
    workflow.do("unpublish")


def test_mails_that_stay_unread_start_once_until_the_mailbox_is_replaced(shared_cluster, server, account):
    def while_unpublished(*subjects, replace=False):
        workflow.do("unpublish")
        with account.client() as client:
            assert not replace or (client.rename("Bills", "Old")[0], client.create("Bills")[0]) == ("OK", "OK")
        account.deliver(*mails(*subjects), mailbox="Bills")
        workflow.do("publish")

    with account.client() as client:
        client.create("Bills")
    account.deliver(*mails("März (1)", "other"), mailbox="Bills")
    options = {"customEmailConfig": '=["UNSEEN", ["SUBJECT", "{{ "März" }} ("]]'}
    parameters = {"mailbox": "Bills", "postProcessAction": "nothing", "format": "resolved", "options": options}
    workflow = Watched(shared_cluster, server, imap(server, account, parameters))
    workflow.items(1)
    while_unpublished("März (2)")
    workflow.items(2)
    while_unpublished("März (3)", replace=True)
    assert subjects(workflow, 3) == ["März (1)", "März (2)", "März (3)"]
    workflow.do("unpublish")


def test_without_tracking_a_mail_that_is_marked_unread_starts_again(shared_cluster, server, account):
    account.deliver(*mails("a"))
    workflow = Watched(shared_cluster, server, imap(server, account, {"options": {"trackLastMessageId": False}}))
    workflow.wait_for("static_data.changed", 2)
    eventually(lambda: account.unread() == [])
    with account.client() as client:
        client.select()
        client.uid("store", "1", "-FLAGS", r"\Seen")
    assert subjects(workflow, 2) == ["a", "a"]
    workflow.do("unpublish")


def test_a_mail_that_cannot_be_read_is_reported_and_holds_up_no_other(shared_cluster, server, account):
    nested = b"".join(b"Content-Type: multipart/mixed; boundary=%d\r\n\r\n--%d\r\n" % (n, n) for n in range(1100))
    account.deliver(nested, *mails("next"))
    workflow = Watched(shared_cluster, server, imap(server, account))
    assert subjects(workflow, 1) == ["next"]
    assert [each["error"] for each in workflow.events("listener.failed")] == [
        "the mail with the UID 1 starts nothing, and stays unread: its parts are nested too deeply"
    ]
    eventually(lambda: account.unread() == [1])
    workflow.do("unpublish")


@pytest.mark.parametrize(
    ("parameters", "data", "error"),
    [
        ({}, {"password": "wrong"}, "cannot sign in to the mail server: [AUTHENTICATIONFAILED]"),
        ({}, {"allowUnauthorizedCerts": False}, "CERTIFICATE_VERIFY_FAILED"),
        ({"mailbox": "Entwürfe"}, {}, 'cannot open the mailbox "Entwürfe"'),
    ],
)
def test_a_failure_names_its_cause(shared_cluster, server, account, parameters, data, error):
    workflow = Watched(shared_cluster, server, imap(server, account, parameters, **data))
    assert error in workflow.wait_for("listener.failed")[0]["error"]
    workflow.do("unpublish")


def test_a_kill_before_the_commit_loses_nothing_and_a_break_after_it_repeats_nothing(cluster, account):
    with cuttable(cluster, account.credential["port"]) as (port, cut):
        first = cluster.start()
        workflow = Watched(cluster, first, imap(first, account, port=port))
        with crash_before_commit(cluster, first, 0):
            account.deliver(*mails("a"))
        assert (workflow.items(), account.unread()) == ([], [1])

        with held_commit(cluster, 0) as until_held:
            cluster.start()
            until_held()
            cut()
        account.deliver(*mails("b"))
        eventually(lambda: account.unread() == [])
        assert subjects(workflow) == ["a", "b"]
        assert workflow.events("listener.failed")[0]["error"].startswith("cannot mark a mail as read")
