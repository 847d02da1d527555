"""One request to a form, whether it starts an execution or resumes one."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

import qs_codec

from engine.history.derived import pages_url
from engine.inbound.context import CallContext
from engine.inbound.errors import CallRefused
from engine.inbound.forms.model import DECISION, Form
from engine.inbound.forms.pages import PostBack, ending_page, form_page, see_other
from engine.inbound.forms.parameters import ResponseMode
from engine.inbound.forms.revision import revision_of
from engine.inbound.forms.showing import Showing, short_digest
from engine.inbound.forms.submission import Submission, item_of, mistakes_in, prefilled, read_submission
from engine.inbound.guards import Guards
from engine.inbound.receiver import Accepted, WebhookRequest
from engine.model.responses import Caller, Response
from engine.model.workflow import Node, Workflow
from engine.threads import compute

FORM_NODE = "n8n-nodes-base.form"

# Query parameters that only keep addresses apart, because a browser keeps one page for each address.
_SENT = "form-sent"  # a post to the page's own address would drop the page that Back needs
_AFTER = "form-after"  # each later page has an address of its own


async def submission_in(request: WebhookRequest, guards: Guards) -> Submission | None:
    """None if the page is only being opened."""
    if request.method != "POST":
        return None
    # A browser sends a remembered password along with whatever another site makes it post.
    if guards.authentication and request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise CallRefused(403, "This form can be sent only from its own page.")
    return await compute(read_submission, request)


def mode_of(node: Node, workflow: Workflow) -> str:
    """The node's `responseMode`, or `pages` if its form is one of several pages."""
    later = (workflow.nodes[name] for name in workflow.downstream(node.name))
    if any(each.type == FORM_NODE and not each.disabled for each in (node, *later)):
        return "pages"
    return ResponseMode.as_written(node.parameters).response_mode


def next_page_url(context: CallContext, mark: str) -> str:
    """Without the host, so that the person stays on the one that they came by."""
    url = pages_url(context.execution_id, context.secret, urlsplit(context.runtime.public_url).path)
    return f"{url}&{_AFTER}={mark}" if mark else url


class Dialogue(NamedTuple):
    form: Form
    context: CallContext
    showing: Showing  # for a page that is opened now
    mark: str = ""  # identifies the wait that shows the form
    signed: Mapping[str, str] = {}  # the URL's signature, which has been taken out of the request's query

    async def take(self, request: WebhookRequest, submission: Submission | None) -> Accepted:
        """Has outputs only for a submission without mistakes, all of whose answers have a field."""
        form, context = self.form, self.context
        request.query = {name: value for name, value in request.query.items() if name not in (_SENT, _AFTER)}
        mode = "onReceived" if "decisions" in form else mode_of(context.workflow.nodes[context.node], context.workflow)
        if decisions := form.get("decisions"):  # opening a link decides nothing, since robots do that too
            if (decision := str(request.query.get(DECISION))) not in decisions:
                raise CallRefused(404, "Check that the link is complete.")
            form = {**form, "button": decisions[decision]}
        blank = prefilled(form, request.query)
        if submission is None:
            return Accepted([], form_page(form, self._post_back(request, mode, self.showing), blank, {}))
        sent = Showing.of(submission.token)
        revision = revision_of(submission, sent.field_ids, self.showing.field_ids, blank)
        answers = revision.answers if revision else submission
        mistakes = mistakes_in(answers, form)
        if mistakes or (revision and revision.loses_answers):
            # Still the same showing, so that going back to an earlier try of it sends nothing twice.
            showing = self.showing._replace(nonce=sent.nonce or self.showing.nonce)
            return Accepted([], form_page(form, self._post_back(request, mode, showing), answers, mistakes, revision))
        item = await item_of(answers, form, context, request.is_test)
        if decisions:
            item["json"][DECISION] = decision == "true"
        return Accepted([[item]], *self._reply(mode))

    def _post_back(self, request: WebhookRequest, mode: str, showing: Showing) -> PostBack:
        action = "?" + qs_codec.encode({**self.signed, **request.query, _SENT: "1"})
        name = "form-" + short_digest([self.mark, showing.field_ids])
        may_redirect = mode in ("pages", "responseNode") or bool(self.form["ending"]["redirect"])
        return PostBack(action, showing.token, name, may_redirect)

    def _reply(self, mode: str) -> tuple[Response | None, Caller | None]:
        context, ending = self.context, ending_page(self.form["ending"])
        match mode:
            case "onReceived":
                return ending, None
            case "lastNode":
                return None, {"mode": "lastNode", "last": ending}
            case "responseNode":
                return None, {"mode": "responseNode", "last": ending}
        return None, {"mode": "responseNode", "last": see_other(next_page_url(context, self.mark))}
