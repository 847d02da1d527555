"""From a call to a chat's item."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from engine.inbound.bodies import parse_body
from engine.inbound.errors import CallRefused
from engine.inbound.receiver import WebhookRequest
from engine.model.conversion import shown
from engine.model.values import Binary, Item, Json

MOST_FILES = 20

_DESCRIBED = ("fileName", "fileSize", "fileType", "mimeType", "fileExtension")


def message_in(request: WebhookRequest, file_types: Sequence[str] | None) -> Item:
    """`file_types` is as in `Chat`."""
    content_type = request.headers.get("content-type", "")
    is_form = content_type.lower().startswith("multipart/")
    # `curl -d` and a bare `fetch` name another type for their JSON.
    is_json = request.body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and "json" not in content_type
    content = parse_body(request.body, "application/json" if is_json and not is_form else content_type)
    if not (isinstance(content.value, dict) and (content.value or content.files)):
        raise CallRefused(422, 'A message is an object such as {"sessionId": "1", "chatInput": "Hello"}.')
    if isinstance(content.value.get("sessionId"), dict | list):
        raise CallRefused(422, '"sessionId" must be text.')
    if not content.files:
        return {"json": content.value}
    _check_files([file for _, file in content.files], file_types)
    files = {f"data{number}": file for number, (_, file) in enumerate(content.files)}
    return {"json": {**content.value, "files": [_described(*each) for each in files.items()]}, "binary": files}


def _check_files(files: Sequence[Binary], file_types: Sequence[str] | None) -> None:
    if file_types is None:
        raise CallRefused(422, "This chat takes no files.")
    if len(files) > MOST_FILES:
        raise CallRefused(413, f"A message can have at most {MOST_FILES} files.")
    for file in files:
        if file_types and not any(_is_of_type(file, each) for each in file_types):
            raise CallRefused(415, f"This chat takes only {', '.join(file_types)}, and not {shown(file['fileName'])}.")


def _is_of_type(file: Binary, wanted: str) -> bool:
    """A MIME type, which may end in `*`, or an extension."""
    if "/" in wanted:
        return fnmatchcase(file["mimeType"].partition(";")[0].strip().lower(), wanted.lower())
    return file["fileName"].lower().endswith("." + wanted.lstrip("*.").lower())


def _described(key: str, file: Binary) -> Json:
    return {name: value for name, value in file.items() if name in _DESCRIBED} | {"binaryKey": key}
