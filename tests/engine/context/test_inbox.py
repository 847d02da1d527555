"""A message that comes at the worst moment, and whose signal does not."""

from types import SimpleNamespace

from tests.support.engine import NOON, MemoryJournal, created, finish, outputs_of
from tests.support.workflows import chain, wait_for_message, webhook

DOCUMENT = chain(webhook(), wait_for_message("paid", timeout=30))


class Mail(MemoryJournal):
    def __init__(self, has_message):
        super().__init__([created(DOCUMENT)])
        self._has_message = has_message

    async def filled_mailboxes(self, mailboxes):
        return mailboxes if self._has_message(self) else []

    async def oldest_message(self, mailbox):
        return SimpleNamespace(id="1", data={"paid": True}, take=self.append)


async def test_one_that_came_just_before_the_wait_was_on_record_is_found_without_sleeping(runtime):
    execution = await finish(runtime, DOCUMENT, Mail(lambda journal: journal.commits))
    assert (outputs_of(execution), runtime.clock.now()) == ([[{"paid": True}], []], NOON)


async def test_one_that_came_just_before_the_deadline_wins(runtime):
    execution = await finish(runtime, DOCUMENT, Mail(lambda _: runtime.clock.now() > NOON))
    assert (outputs_of(execution), runtime.clock.now()) == ([[{"paid": True}], []], NOON + 30)
