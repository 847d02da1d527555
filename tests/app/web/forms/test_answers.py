"""Each answer reaches its own field, whole and once."""

from tests.support.forms import NAME, Page, executions_of, form_page, items_of, republish, show, submit, trigger
from tests.support.workflows import chain, edit_fields

TOWN, AGE = {"fieldLabel": "Town"}, {"fieldLabel": "Age", "fieldType": "number"}


def answers_in(server, reply, node="Form"):
    item = items_of(server, reply.execution_id)[node]
    return {key: value for key, value in item.items() if key not in ("submittedAt", "formMode", "formQueryParameters")}


def dropdown(*options):
    return {"fieldLabel": "Size", "fieldType": "dropdown", "fieldOptions": {"values": [{"option": o} for o in options]}}


def test_answers_follow_their_fields_through_a_republish(server):
    file, hidden = {"fieldLabel": "CV", "fieldType": "file"}, {"fieldName": "ref", "fieldType": "hiddenField"}
    workflow_id = server.publish(chain(trigger("moved", [NAME, TOWN, file, AGE])))
    token = Page(show(server, "/form/moved?ref=7")).token
    unseen = {"fieldLabel": "Consent", "defaultValue": "yes"}
    republish(server, workflow_id, chain(trigger("moved", [file, unseen, hidden, TOWN, NAME])))
    values = (0, "Ann"), (1, "Oslo"), (2, "hi", "cv.txt"), (3, "")
    sent = submit(server, "/form/moved?ref=7", *values, token=token)
    described = [{"filename": "cv.txt", "mimetype": "text/plain", "size": 2}]
    assert answers_in(server, sent) == {"CV": described, "Consent": "", "ref": "7", "Town": "Oslo", "Name": "Ann"}

    republish(server, workflow_id, chain(trigger("moved", [TOWN, NAME, file])))
    assert submit(server, "/form/moved?ref=7", *values, token=token).execution_id == sent.execution_id


def test_a_changed_form_comes_back_if_an_answer_has_no_field_or_a_new_one_needs_one(server):
    secret = {"fieldLabel": "PIN", "fieldType": "password"}
    workflow_id = server.publish(chain(trigger("changed", [NAME, TOWN, secret])))
    token = Page(show(server, "/form/changed")).token
    for fields in ([{"fieldLabel": "PIN"}, NAME], [AGE | {"requiredField": True}, NAME, TOWN, secret]):
        republish(server, workflow_id, chain(trigger("changed", fields)))
        refused = submit(server, "/form/changed", (0, "Ann"), (1, "Oslo"), (2, "pin-4711"), token=token)
        page = Page(refused)
        assert (refused.status, "has changed" in page.text, executions_of(server, workflow_id)) == (409, True, [])
        assert [page.find(name=f"field-{number}")[0]["value"] for number in (0, 1)] == ["", "Ann"]
        assert (b"Oslo" in refused.body, b"pin-4711" in refused.body) == (True, False)
    sent = submit(server, "/form/changed", (0, "40"), (1, "Ann"), token=page.token)
    assert answers_in(server, sent) == {"Age": 40, "Name": "Ann", "Town": "", "PIN": ""}


def test_a_choice_that_was_withdrawn_is_named(server):
    workflow_id = server.publish(chain(trigger("sizes", [NAME, dropdown("S", "XL")])))
    token = Page(show(server, "/form/sizes")).token
    republish(server, workflow_id, chain(trigger("sizes", [NAME, dropdown("one\nsize", "S")])))
    page = Page(submit(server, "/form/sizes", (0, "Ann"), (1, "XL"), token=token))
    assert ('"XL" is not on offer' in page.text, page.find(name="field-0")[0]["value"]) == (True, "Ann")
    sent = submit(server, "/form/sizes", (0, "Ann"), (1, "one\r\nsize"), token=page.token)
    assert answers_in(server, sent)["Size"] == "one\nsize"


def test_a_submission_that_was_taken_is_not_turned_down_by_a_later_version(server):
    workflow_id = server.publish(chain(trigger("slots", [dropdown("Monday", "Friday")])))
    token = Page(show(server, "/form/slots")).token
    sent = submit(server, "/form/slots", (0, "Monday"), token=token)
    republish(server, workflow_id, chain(trigger("slots", [dropdown("Friday")])))
    reloaded = submit(server, "/form/slots", (0, "Monday"), token=token)
    assert (reloaded.status, reloaded.execution_id) == (200, sent.execution_id)


def test_a_label_that_differs_at_each_showing_is_still_one_field(server):
    server.publish(chain(trigger("random", [{"fieldLabel": "=Code {{ Math.random() }}"}])))
    sent = submit(server, "/form/random", (0, "x"), token=Page(show(server, "/form/random")).token)
    assert list(answers_in(server, sent).values()) == ["x"]


def test_fields_that_share_a_label_are_all_kept_and_never_mixed_up(server):
    fields = [{"fieldLabel": label} for label in ("Name", "Name_1", "Name", "Name", "formMode")]
    workflow_id = server.publish(chain(trigger("namesakes", fields)))
    token = Page(show(server, "/form/namesakes")).token
    sent = submit(server, "/form/namesakes", *enumerate("abcde"), token=token)
    assert answers_in(server, sent) == {"Name_2": "a", "Name_1": "b", "Name_3": "c", "Name": "d", "formMode_1": "e"}
    republish(server, workflow_id, chain(trigger("namesakes", fields[1:])))
    assert submit(server, "/form/namesakes", (0, "a"), token=token).status == 409


def test_a_number_that_would_be_rounded_stays_text(server):
    exact = {"0.1": 0.1, "-007.50": -7.5, "1e21": 1e21, "9007199254740991": 9007199254740991}
    inexact = ["12345678901234567891", "10000000000000000000", "9007199254740993", "0.12345678901234567891", "1e-400"]
    texts = [*exact, *inexact, "1e-" + "9" * 30]
    fields = [{"fieldLabel": f"n{number}", "fieldType": "number"} for number in range(len(texts))]
    server.publish(chain(trigger("numbers", fields), edit_fields("Used", {"url": "=/parcels/{{ $json.n4 }}"})))
    sent = submit(server, "/form/numbers", *enumerate(texts))
    assert list(answers_in(server, sent).values()) == [exact.get(text, text) for text in texts]
    assert answers_in(server, sent, "Used") == {"url": "/parcels/12345678901234567891"}


def test_a_repeat_never_answers_the_next_page_and_a_late_change_is_given_back(server):
    server.publish(chain(trigger("repeats"), form_page("Town"), form_page("Colour")))
    first = submit(server, "/form/repeats", (0, "Ann"))
    address = first.headers["location"]
    token = Page(show(server, address)).token
    repeats = [submit(server, address, (0, "Oslo"), headers={"idempotency-key": "k"}) for _ in range(2)]
    assert [each.status for each in repeats] == [303, 303]

    late = submit(server, address, (0, "Rome"), token=token)
    assert (late.status, "Rome" in Page(late).text) == (410, True)
    onward = Page(late).find(tag="a")[0]["href"]
    assert "Colour" in Page(show(server, onward)).text
    submit(server, onward, (0, "red"))
    assert [answers_in(server, first, page) for page in ("Town", "Colour")] == [{"Town": "Oslo"}, {"Colour": "red"}]
