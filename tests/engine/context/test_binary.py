import pytest

from engine.context.binary import new_file
from tests.support.nodes import items, run_node
from tests.support.workflows import node


@pytest.mark.parametrize(
    ("size", "shown"),
    [(0, "0 B"), (999, "999 B"), (1000, "1 kB"), (1125, "1.13 kB"), (999_999, "1000 kB"), (2_500_000, "2.5 MB")],
)
def test_a_file_has_its_size(size, shown):
    file = new_file(bytes(size))
    assert (file["bytes"], file["fileSize"]) == (size, shown)


@pytest.mark.parametrize(
    ("name", "file_type"),
    [("a.png", "image"), ("a.html", "html"), ("a.csv", "text"), ("a.json", "json"), ("a.pdf", "pdf"), ("a.zip", None)],
)
def test_a_file_has_its_type(name, file_type):
    assert new_file(b"", name).get("fileType") == file_type


@pytest.mark.parametrize(
    "made",
    [
        "await helpers.prepareBinaryData(Buffer.alloc(20000), 'a.png')",
        "{data: Buffer.alloc(20000).toString('base64'), mimeType: 'image/png'}",
    ],
)
async def test_a_script_s_file_has_its_size_and_type(runtime, made):
    script = node("Code", "code", {"jsCode": f"return [{{json: {{}}, binary: {{data: {made}}}}}]"}, version=2)
    [[item]] = (await run_node(runtime, script, items(1))).outputs
    file = item["binary"]["data"]
    assert (file["bytes"], file["fileSize"], file["fileType"]) == (20000, "20 kB", "image")
