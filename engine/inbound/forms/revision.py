"""Carries answers over to a form whose fields have changed since its page was opened."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.inbound.forms.showing import is_hidden, is_visible
from engine.inbound.forms.submission import Submission, input_name


class Revision(NamedTuple):
    answers: Submission  # numbered as the form's fields are today
    loses_answers: bool
    left_over: list[str]  # those of the lost answers that may be shown


def revision_of(
    submission: Submission, asked: Sequence[str] | None, current: Sequence[str] | None, blank: Submission
) -> Revision | None:
    """None if nothing has changed. `asked` and `current` are ids of fields, and `blank` is what a new page holds."""
    if asked is None or current is None or asked == current:
        return None
    names = {field_id: input_name(number) for number, field_id in enumerate(current)}
    # Nobody has seen the default of a new field, so only hidden ones begin with a value.
    texts = {name: blank.texts[name] for field_id, name in names.items() if is_hidden(field_id)}
    files, loses_answers, left_over = {}, False, list[str]()
    for number, field_id in enumerate(asked):
        typed, chosen = submission.texts.get(input_name(number), ()), submission.files.get(input_name(number), ())
        if name := names.get(field_id):
            texts[name] = typed
            if chosen:
                files[name] = chosen
        elif not is_hidden(field_id) and (any(typed) or chosen):
            loses_answers = True
            left_over += filter(None, typed if is_visible(field_id) else [each.get("fileName") for each in chosen])
    return Revision(Submission(texts, files), loses_answers, left_over)
