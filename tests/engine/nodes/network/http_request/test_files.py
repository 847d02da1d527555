import email
import email.policy

import pytest

from tests.support.engine import run
from tests.support.servers import always, serving
from tests.support.workflows import chain, node, webhook

CONTENT = bytes(range(256)) + b"\r\n--"
DOWNLOAD = always(
    body=CONTENT, content_type="image/png", headers={"content-disposition": "attachment; filename*=UTF-8''%C3%A5.png"}
)
FILE_PART = {"parameterType": "formBinaryData", "name": "file", "inputDataFieldName": "data"}


async def upload(runtime, server, version, parameters):
    """Downloads a file, and sends it to `server`."""
    async with serving(DOWNLOAD) as source:
        get = node("Get", "httpRequest", {"url": source.url})
        send = node("Send", "httpRequest", {"url": server.url, **parameters}, version=version)
        await run(runtime, chain(webhook(), get, send))
    return server.received[0]


def parts_of(received):
    head = f"content-type: {received.headers['content-type']}\r\n\r\n".encode()
    return [
        (part.get_param("name", header="content-disposition"), part.get_filename(), part.get_payload(decode=True))
        for part in email.message_from_bytes(head + received.body, policy=email.policy.HTTP).iter_parts()
    ]


@pytest.mark.parametrize(
    ("version", "parameters"),
    [
        (4.2, {"method": "PUT", "sendBody": True, "contentType": "binaryData", "inputDataFieldName": "data"}),
        (1, {"requestMethod": "PUT", "jsonParameters": True, "sendBinaryData": True}),
    ],
)
async def test_a_file_is_sent_as_the_body(runtime, server, version, parameters):
    received = await upload(runtime, server, version, parameters)
    assert (received.headers["content-type"], received.body) == ("image/png", CONTENT)


async def test_a_name_cannot_break_out_of_its_part(runtime, server):
    pairs = {"parameters": [{"name": 'a"\r\nb', "value": "={{ 5 }}"}, FILE_PART]}
    form = {"method": "POST", "sendBody": True, "contentType": "multipart-form-data", "bodyParameters": pairs}
    assert parts_of(await upload(runtime, server, 4.2, form)) == [
        ("a%22%0D%0Ab", None, b"5"),
        ("file", "å.png", CONTENT),
    ]


async def test_version_1_names_a_forms_files_in_one_parameter(runtime, server):
    form = {"requestMethod": "POST", "jsonParameters": True, "sendBinaryData": True, "binaryPropertyName": "logo:data"}
    received = await upload(runtime, server, 1, form | {"options": {"bodyContentType": "multipart-form-data"}})
    assert parts_of(received) == [("logo", "å.png", CONTENT)]


async def test_a_name_from_the_url_is_unescaped(runtime):
    async with serving(always(body=CONTENT, content_type="image/png")) as source:
        get = node("Get", "httpRequest", {"url": f"{source.url}/a/caf%C3%A9 1.png?b=c.txt"})
        execution = await run(runtime, chain(webhook(), get))
    assert execution.last_run.outputs[0][0]["binary"]["data"]["fileName"] == "café 1.png"


async def test_a_download_with_a_malformed_name_is_named_after_its_url(runtime):
    headers = {"content-disposition": "attachment; filename*=idna''%ff"}
    async with serving(always(body=CONTENT, content_type="image/png", headers=headers)) as source:
        execution = await run(runtime, chain(webhook(), node("Get", "httpRequest", {"url": f"{source.url}/a.png"})))
    assert execution.error is None
    assert execution.last_run.outputs[0][0]["binary"]["data"]["fileName"] == "a.png"
