"""Short ways to write workflows in the export format."""

from itertools import pairwise

_VERSIONS = {
    "webhook": 2,
    "set": 3.4,
    "if": 2.2,
    "httpRequest": 4.2,
    "wait": 1.1,
    "respondToWebhook": 1.1,
    "scheduleTrigger": 1.2,
}


def node(name, kind, parameters=None, *, version=None, at=(0, 0), **flags):
    return {
        "name": name,
        "type": f"n8n-nodes-base.{kind}",
        "typeVersion": version or _VERSIONS.get(kind, 1),
        "position": list(at),
        "parameters": parameters or {},
        **flags,
    }


def webhook(path="in", mode="lastNode", **parameters):
    return node("Webhook", "webhook", {"httpMethod": "POST", "path": path, "responseMode": mode, **parameters})


def edit_fields(name, fields, **flags):
    types = {bool: "boolean", int: "number", str: "string"}
    assignments = [{"name": key, "value": value, "type": types[type(value)]} for key, value in fields.items()]
    return node(name, "set", {"assignments": {"assignments": assignments}}, **flags)


def http_post(name, url, body="={{ {} }}", **flags):
    parameters = {"method": "POST", "url": url, "sendBody": True, "specifyBody": "json", "jsonBody": body}
    return node(name, "httpRequest", parameters, **flags)


def wait(name, seconds):
    return node(name, "wait", {"amount": seconds, "unit": "seconds"})


def graph(nodes, edges, *, name="Test", **settings):
    """Edges are (source, target), optionally followed by the source's output and the target's input."""
    connections = {}
    for source, target, *ports in edges:
        output, input_ = [*ports, 0, 0][:2]
        outputs = connections.setdefault(source, {"main": []})["main"]
        outputs.extend([] for _ in range(output + 1 - len(outputs)))
        outputs[output].append({"node": target, "type": "main", "index": input_})
    return {"name": name, "nodes": nodes, "connections": connections, "settings": {"executionOrder": "v1", **settings}}


def chain(*nodes, **settings):
    return graph(list(nodes), [(a["name"], b["name"]) for a, b in pairwise(nodes)], **settings)


def split_out(name, field):
    return node(name, "splitOut", {"fieldToSplitOut": field})


def fail(message="out of stock", **flags):
    return node("Fail", "stopAndError", {"errorMessage": message}, **flags)


def wait_for_call(name="Wait", **parameters):
    return node(name, "wait", {"resume": "webhook", "httpMethod": "POST", **parameters})


def manual():
    return node("Manual", "manualTrigger")


def send_message(name, key="", **parameters):
    return node("Send", "", {"name": name, "key": key, **parameters}, type="onceward.sendMessage")


def wait_for_message(name, key="", **parameters):
    return node("Receive", "", {"name": name, "key": key, **parameters}, type="onceward.waitForMessage")


def called():
    return node("Start", "executeWorkflowTrigger")


def call_workflow(workflow_id, mode="once", *, waits=True, **flags):
    parameters = {"workflowId": workflow_id, "mode": mode, "options": {"waitForSubWorkflow": waits}}
    return node("Child", "executeWorkflow", parameters, **flags)


def loop(*before, body, batch_size=1):
    """`before` leads to Loop Over Items, whose batches pass through `body` and whose last output is "Done"."""
    turn = [node("Loop", "splitInBatches", {"batchSize": batch_size}, version=3), *body]
    names = [each["name"] for each in (*before, *turn)]
    edges = [(a, b, int(a == "Loop")) for a, b in pairwise([*names, "Loop"])]
    return graph([*before, *turn, node("Done", "noOp")], [*edges, ("Loop", "Done")])


def labelling(name, **labels):
    return node(name, "executionData", {"dataToSave": {"values": [{"key": k, "value": v} for k, v in labels.items()]}})
