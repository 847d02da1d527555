"""Forms to publish, and a sender that fills them in without a browser."""

from html.parser import HTMLParser

from tests.support.workflows import edit_fields, node

NAME = {"fieldLabel": "Name", "requiredField": True}
OPTIONS = {"values": [{"option": "a"}, {"option": "b"}]}
DECISION = {"fieldLabel": "Decision", "fieldType": "radio", "fieldOptions": OPTIONS, "requiredField": True}
LINK = edit_fields("Link", {"url": "={{ $execution.resumeFormUrl }}"})


def trigger(path, fields=(NAME,), options=None, version=2.2, **parameters):
    parameters = {"formTitle": "Ask", "formFields": {"values": list(fields)}, "options": options or {}, **parameters}
    return node("Form", "formTrigger", parameters, version=version, webhookId=path)


def form_page(label):
    return node(label, "form", {"formFields": {"values": [{"fieldLabel": label}]}})


def approval(name="Approve", **parameters):
    return node(name, "wait", {"resume": "form", "formFields": {"values": [DECISION]}, **parameters})


def waiting_link(server, execution_id):
    runs = server.execution(execution_id, until=["waiting"])["data"]["resultData"]["runData"]
    return runs["Link"][0]["data"]["main"][0][0]["json"]["url"].removeprefix(server.url)


def republish(server, workflow_id, workflow):
    assert server.api("PUT", f"/workflows/{workflow_id}", workflow).status == 200
    assert server.api("POST", f"/workflows/{workflow_id}/publish").status == 200


class Page(HTMLParser):
    def __init__(self, reply):
        super().__init__()
        self.elements, self.text = [], ""
        assert reply.headers["content-type"].startswith("text/html"), reply.body
        self.feed(reply.body.decode())

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, **dict(attrs)})

    def handle_data(self, data):
        self.text += data

    def find(self, **attributes):
        return [each for each in self.elements if attributes.items() <= each.items()]

    @property
    def token(self):
        return self.find(name="form-token")[0]["value"]


def show(server, path, headers=None):
    return server.request("GET", path, headers=headers)


def submit(server, path, *values, token=None, headers=None):
    """Each value is a field's number, its text and, for a file, its name."""
    parts = [(f"field-{number}", *rest) for number, *rest in values] + ([("form-token", token)] if token else [])
    body = ""
    for name, text, *file in parts:
        described = f'; filename="{file[0]}"\r\nContent-Type: text/plain' if file else ""
        body += f'--X\r\nContent-Disposition: form-data; name="{name}"{described}\r\n\r\n{text}\r\n'
    headers = {"content-type": "multipart/form-data; boundary=X", **(headers or {})}
    return server.request("POST", path, f"{body}--X--\r\n".encode(), headers)


def executions_of(server, workflow_id):
    return server.api("GET", f"/executions?workflowId={workflow_id}").json["data"]


def items_of(server, execution_id):
    """The first item of each node, once the execution has ended."""
    runs = server.execution(execution_id)["data"]["resultData"]["runData"]
    return {name: each[0]["data"]["main"][0][0]["json"] for name, each in runs.items()}
