"""What a person sent: checked against the form, and turned into n8n's item."""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from fnmatch import fnmatchcase
from typing import NamedTuple
from zoneinfo import ZoneInfo

from engine.http.encoding import FORM_TYPE
from engine.inbound.bodies import parse_body
from engine.inbound.context import CallContext
from engine.inbound.errors import CallRefused
from engine.inbound.forms.model import Field, Form, item_keys
from engine.inbound.receiver import WebhookRequest
from engine.model.javascript import round_trip
from engine.model.values import Binary, Item, Json, dump_json, file_size

TOKEN = "form-token"  # the hidden input that tells one showing of a page from another

_FORM_TYPES = ("multipart/form-data", FORM_TYPE)
_SENT_OF_A_FILE = ("data", "mimeType", "fileName", "fileExtension")  # stored digests cover just these
_CHOICES = ("dropdown", "radio", "checkbox")
_TRIMMED = ("text", "email", "number", "date")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_FIRST_INEXACT_INTEGER = 2**53
_FORMATTED_DATE = "={{ DateTime.fromISO($json.date).toFormat($json.format) }}"


def input_name(number: int) -> str:
    return f"field-{number}"


class Submission(NamedTuple):
    texts: Mapping[str, Sequence[str]]  # by the input's name
    files: Mapping[str, Sequence[Binary]]

    @property
    def token(self) -> str:
        return next(iter(self.texts.get(TOKEN, ())), "")

    @property
    def digest(self) -> str:
        """The same for a second click on the button, and not for a page whose values were changed."""
        files = {
            name: [{part: value for part, value in file.items() if part in _SENT_OF_A_FILE} for file in each]
            for name, each in self.files.items()
        }
        return hashlib.sha256(dump_json([self.texts, files]).encode()).hexdigest()[:32]

    def texts_of(self, number: int, field: Field) -> list[str]:
        if field["kind"] == "hiddenField" and field["default"]:  # not the sender's to change
            return [field["default"]]
        texts = self.texts.get(input_name(number), ())
        if field["kind"] in _CHOICES:  # a browser sends each line break of an option as CRLF
            options = {_LINE_BREAK.sub("\r\n", each): each for each in field["options"]}
            texts = [options.get(text, text) for text in texts]
        return list(dict.fromkeys(filter(None, map(str.strip, texts) if field["kind"] in _TRIMMED else texts)))


def read_submission(request: WebhookRequest) -> Submission:
    content_type = request.headers.get("content-type", "")
    if not content_type.lower().startswith(_FORM_TYPES):
        raise CallRefused(415, f"A form is sent as {' or '.join(_FORM_TYPES)}.")
    content = parse_body(request.body, content_type)
    texts = {name: value if isinstance(value, list) else [value] for name, value in content.value.items()}
    return Submission(texts, content.files_by_field)


def prefilled(form: Form, query: Mapping[str, Json]) -> Submission:
    """What a page begins with: a query parameter of the field's name, or else its default."""
    texts = {}
    for number, field in enumerate(form["fields"]):
        given = query.get(field["key"], field["default"])
        if field["kind"] == "checkbox" and isinstance(given, str) and given not in field["options"]:
            given = [each.strip() for each in given.split(",")]
        listed = given if isinstance(given, list) else [given]
        texts[input_name(number)] = [each for each in listed if isinstance(each, str)]
    return Submission(texts, {})


def legible_answers(submission: Submission, form: Form) -> list[tuple[str, str]]:
    """The labels and texts that the sender could see on the page."""
    return [
        (field["label"], ", ".join(texts))
        for number, field in enumerate(form["fields"])
        if field["kind"] not in ("password", "hiddenField") and (texts := submission.texts_of(number, field))
    ]


def mistakes_in(submission: Submission, form: Form) -> dict[int, str]:
    """By the field's number."""
    found = {}
    for number, field in enumerate(form["fields"]):
        if field["kind"] == "file":
            found[number] = _file_mistake(field, submission.files.get(input_name(number), ()))
        else:
            found[number] = _text_mistake(field, submission.texts_of(number, field))
    return {number: mistake for number, mistake in found.items() if mistake}


async def item_of(submission: Submission, form: Form, context: CallContext, is_test: bool) -> Item:
    """For a submission without mistakes."""
    fields: dict[str, Json] = {}
    binary: dict[str, Binary] = {}
    for number, (field, key) in enumerate(zip(form["fields"], item_keys(form["fields"]), strict=True)):
        texts = submission.texts_of(number, field)
        if field["kind"] == "file":
            fields[key] = _attach(field, submission.files.get(input_name(number), ()), binary)
        elif texts or field["kind"] != "radio":
            fields[key] = await _value(field, texts, context)
    moment = datetime.fromtimestamp(context.runtime.clock.now(), ZoneInfo(form["timezone"]))
    written = moment.isoformat(timespec="milliseconds")
    fields["submittedAt"] = written.replace("+00:00", "Z") if form["timezone"] == "UTC" else written
    fields["formMode"] = "test" if is_test else "production"
    return {"json": fields, "binary": binary} if binary else {"json": fields}


def _text_mistake(field: Field, texts: Sequence[str]) -> str | None:
    kind, is_choice = field["kind"], field["kind"] in _CHOICES
    if not any(map(str.strip, texts)):
        return ("Choose an option." if is_choice else "Fill in this field.") if field["required"] else None
    if is_choice and (unlisted := set(texts) - set(field["options"])):
        return f'"{min(unlisted)[:200]}" is not on offer. Choose from the options that are listed.'
    if kind == "checkbox":
        least, most = field["least"], field["most"]
        if most is not None and not least <= len(texts) <= most:
            return f"Choose exactly {most}." if least == most else f"Choose from {least} to {most} options."
    elif len(texts) > 1:
        return "Give only one value."
    elif kind == "number" and not (_NUMBER.fullmatch(texts[0]) and math.isfinite(float(texts[0]))):
        return "Enter a number, such as 12 or 3.5."
    elif kind == "email" and not _EMAIL.fullmatch(texts[0]):
        return "Enter an email address, such as name@example.com."
    elif kind == "date" and not _is_date(texts[0]):
        return "Enter a date, such as 2027-03-31."
    return None


def _is_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _file_mistake(field: Field, files: Sequence[Binary]) -> str | None:
    if not files:
        return "Choose a file." if field["required"] else None
    if field["most"] == 1 and len(files) > 1:
        return "Choose only one file."
    if (accepted := field["file_types"]) and not all(any(_is_of(file, each) for each in accepted) for file in files):
        return f"Choose a file of one of these types: {', '.join(accepted)}."
    return None


def _is_of(file: Binary, file_type: str) -> bool:
    if "/" in file_type:
        return fnmatchcase(file["mimeType"].lower(), file_type)
    return fnmatchcase(file.get("fileName", "").lower(), f"*{file_type}")


async def _value(field: Field, texts: list[str], context: CallContext) -> Json:
    text = texts[0] if texts else ""
    if field["kind"] == "checkbox":
        return texts
    if field["kind"] == "number":
        return _number(text or "0")
    if field["kind"] == "date" and text and field["date_format"]:
        pattern = field["date_format"].replace("m", "M")  # a date has no minutes, and n8n takes `mm` for the month
        return await context.resolve(_FORMATTED_DATE, [[{"json": {"date": text, "format": pattern}}]])
    return text


def _number(text: str) -> Json:
    """One that JavaScript would round stays text, so that it also comes through expressions whole."""
    value = float(text)
    with suppress(InvalidOperation):  # an exponent of some twenty digits
        if Decimal(repr(value)) == Decimal(text) and (abs(value) < _FIRST_INEXACT_INTEGER or "e" in text.lower()):
            return round_trip(value)
    return text


def _attach(field: Field, files: Sequence[Binary], binary: dict[str, Binary]) -> Json:
    """Adds the files to `binary`, and gives their description."""
    stem, described = re.sub(r"\W", "_", field["key"], flags=re.ASCII), []
    for number, file in enumerate(files):
        name = f"{stem}_{number}" if len(files) > 1 else stem
        while name in binary:  # labels that differ only outside ASCII
            name += "_"
        binary[name] = file
        described.append({"filename": file.get("fileName"), "mimetype": file["mimeType"], "size": file_size(file)})
    return (described[0] if field["most"] == 1 else described) if described else None
