"""`onceward check` finds a writer's mistakes, and none of them stops a workflow that published before."""

import json
from pathlib import Path

import pytest

from engine.sandbox import process
from tests.app.cli.test_file_commands import NEEDY, command
from tests.support.workflows import call_workflow, chain, edit_fields, graph, node, webhook

EXAMPLES = Path(__file__).parents[3] / "examples"


def charge(parameters=(), **flags):
    return node("Charge", "httpRequest", {"url": "http://127.0.0.1:1", **dict(parameters)}, **flags)


def after_webhook(subject, **settings):
    return chain(webhook(), subject, **settings)


def with_value(value):
    return after_webhook(edit_fields("Charge", {"a": 1, "b": value}))


def with_script(source, kind="code", name="jsCode", **parameters):
    return after_webhook(node("Charge", kind, {name: source, **parameters}))


def connected(*edges, nodes=()):
    return graph([webhook(), charge(), *nodes], [("Webhook", "Charge"), *edges])


VALUE = '"assignments.assignments[1].value"'
NO_NODE = 'refers to the node "Webhok", which does not exist; did you mean "Webhook"?'
UNLISTED = 'reads $env.API_URI, which ONCEWARD_ENV_ALLOW does not list; did you mean "API_URL"?'

# Each workflow has exactly one warning: about this node, in these words.
MISTAKES = {
    "script": (
        with_script("const a = 1;\nreturn [{a: 1};"),
        "Charge",
        "\"jsCode\": invalid JavaScript `return [{a: 1};`: Unexpected token ';' [line 2]",
    ),
    "open block": (
        with_script("if (items) {\n  return items;\n"),
        "Charge",
        '"jsCode": invalid JavaScript `return items;`: Unexpected end of input [line 2]',
    ),
    "closed twice": (
        with_script("return items;\n}\nitems.pop()"),
        "Charge",
        "\"jsCode\": invalid JavaScript `}`: Unexpected token '}' [line 2]",
    ),
    "sorting": (
        with_script("return a.json.n -", "sort", "code", type="code"),
        "Charge",
        '"code": invalid JavaScript `return a.json.n -`: Unexpected end of input [line 1]',
    ),
    "expression": (
        with_value("=Total: {{ $json.a +* 2 }}"),
        "Charge",
        VALUE + ": invalid expression {{ $json.a +* 2 }}: Unexpected token at `* 2`",
    ),
    "braces": (
        with_value("={{ {a: {b: 1}} }}"),
        "Charge",
        VALUE + ": invalid expression {{ {a: {b: 1}}: Unexpected end of input; "
        '"}}" ends an expression wherever it stands, so write "} }" inside one',
    ),
    "one closing brace": (
        with_value("={{ $json.a }"),
        "Charge",
        VALUE + ': invalid expression {{ $json.a }: it must end with "}}"',
    ),
    "no scheme": (
        after_webhook(charge({"url": "shop.test/charge"})),
        "Charge",
        '"url" must start with "http://" or "https://" and a host, not "shop.test/charge"',
    ),
    "braces in text": (
        with_value("={{ 'a}}' }}"),
        "Charge",
        VALUE + ": invalid expression {{ 'a}}: Unterminated string constant; "
        '"}}" ends an expression even inside quotes, so write "\\}}" there',
    ),
    "$()": (with_value("={{ $('Webhok').item.json }}"), "Charge", f"{VALUE} {NO_NODE}"),
    "$node[]": (with_value('={{ $node["Webhok"].json }}'), "Charge", f"{VALUE} {NO_NODE}"),
    "$node.": (with_value("={{ $node.Webhok.json }}"), "Charge", f"{VALUE} {NO_NODE}"),
    "$items": (with_value("={{ $items(`Webhok`) }}"), "Charge", f"{VALUE} {NO_NODE}"),
    "$item": (with_value("={{ $item(0).$node['Webhok'].json }}"), "Charge", f"{VALUE} {NO_NODE}"),
    "$() in a script": (with_script("return $('Webhok').all()"), "Charge", f'"jsCode" {NO_NODE}'),
    "$env": (with_value("={{ $env.API_URI }}"), "Charge", f"{VALUE} {UNLISTED}"),
    "$env taken apart": (with_script("const { API_URL, API_URI } = $env"), "Charge", f'"jsCode" {UNLISTED}'),
    "no =": (
        with_value("{{ $json.a }}"),
        "Charge",
        f'{VALUE} is taken as it is written; to make it an expression, begin it with "="',
    ),
    "parameter": (
        after_webhook(charge({"sendHeader": True})),
        "Charge",
        '"sendHeader" is no parameter of this node, and is ignored; did you mean "sendHeaders"?',
    ),
    "in a row": (
        after_webhook(charge({"sendQuery": True, "queryParameters": {"parameters": [{"name": "a", "vaule": "b"}]}})),
        "Charge",
        '"queryParameters.parameters[0].vaule" is no parameter of this node, and is ignored; did you mean "value"?',
    ),
    "option that is off": (
        after_webhook(node("Charge", "set", {"options": {"dotNotaton": False}})),
        "Charge",
        '"options.dotNotaton" is no option of this node, and is ignored; did you mean "dotNotation"?',
    ),
    "setting among parameters": (
        after_webhook(charge({"retryOnFail": True})),
        "Charge",
        '"retryOnFail" is no parameter of this node, and is ignored; it belongs beside "parameters"',
    ),
    "not in use": (
        after_webhook(charge({"sendHeaders": True, "jsonHeaders": '{"a": "b"}'})),
        "Charge",
        '"jsonHeaders" is ignored unless "specifyHeaders" is "json"',
    ),
    "flag": (
        after_webhook(charge({"sendHeaders": "false"})),
        "Charge",
        '"sendHeaders" is the text "false", which counts as true; write false unquoted',
    ),
    "node setting": (
        after_webhook(charge(retryOnFial=True)),
        "Charge",
        '"retryOnFial" is no setting of a node, and is ignored; did you mean "retryOnFail"?',
    ),
    "workflow setting": (
        after_webhook(charge(), timeZone="UTC"),
        None,
        '"settings.timeZone" is no setting of a workflow, and is ignored; did you mean "timezone"?',
    ),
    "top level": (
        {"nodes": [webhook()], "conections": {}},
        None,
        '"conections" is ignored; did you mean "connections"?',
    ),
    "to nowhere": (
        connected(("Webhook", "Chrage")),
        "Webhook",
        'it is connected to "Chrage", which does not exist; did you mean "Charge"?',
    ),
    "from nowhere": (
        connected(("Webhok", "Charge")),
        "Charge",
        'a connection comes from "Webhok", which does not exist; did you mean "Webhook"?',
    ),
    "output": (
        connected(("Charge", "End", 1), nodes=[node("End", "noOp")]),
        "Charge",
        '"End" is connected to its output 1, but it has only output 0',
    ),
    "input": (
        connected(("Charge", "Join", 0, 2), nodes=[node("Join", "merge", version=3.2)]),
        "Charge",
        'it is connected to input 2 of "Join", which has only inputs 0 to 1',
    ),
    "into a trigger": (
        connected(("Charge", "Webhook")),
        "Charge",
        'it is connected to input 0 of "Webhook", which has no input',
    ),
    "kind": (
        connected() | {"connections": {"Webhook": {"mian": [[{"node": "Charge"}]]}}},
        "Webhook",
        'its connections of the kind "mian" are ignored; did you mean "main"?',
    ),
}

NO_MISTAKES = {
    "comments and texts": with_script("// $('Gone')\nreturn [{a: \"$env.NOPE $('Gone') {{ $json.a }}\"}]"),
    "a $ of its own": with_script("const $ = (name) => name; return [{a: await $('div')}]"),
    "computed names": with_value("={{ $($json.from).item.json[$env[$json.name]] + $env.API_URL }}"),
    "another template": with_value("Dear {{ name }}, you owe $5"),
    "disabled": after_webhook(charge({"url": "={{ ( }}", "sendHeader": True}, disabled=True)),
    "left behind empty": after_webhook(charge({"headerParameters": {"parameters": [{}]}, "jsonBody": ""})),
    "editor's keys": after_webhook(charge(notes="a", notesInFlow=True), saveExecutionProgress=True, binaryMode="a"),
    "error output": graph(
        [webhook(), charge(onError="continueErrorOutput"), node("End", "noOp")], [("Charge", "End", 1)]
    ),
    "schema": {"$schema": "./workflow.schema.json", **after_webhook(charge())},
}


def write(folder, documents):
    for number, (name, document) in enumerate(documents.items()):
        (folder / f"{number:03}.json").write_text(json.dumps({**document, "name": name}))
    return folder


def found_in(folder, documents):
    result = command("check", write(folder, documents), "--json", env_allow="API_URL")
    return dict(zip(documents, (entry["problems"] for entry in json.loads(result.stdout)), strict=True))


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return found_in(tmp_path_factory.mktemp("flows"), {name: each[0] for name, each in MISTAKES.items()} | NO_MISTAKES)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_one_warning_with_its_node_its_path_and_its_remedy(found, name):
    _, about, message = MISTAKES[name]
    assert found[name] == [{"kind": "warning", "node": about, "message": message}]


@pytest.mark.parametrize("name", NO_MISTAKES)
def test_what_only_looks_like_one_is_not_reported(found, name):
    assert found[name] == []


def test_the_examples_pass_strictly():
    assert command("check", EXAMPLES, "--strict").exit_code == 0


@pytest.mark.parametrize(
    ("document", "kind", "about", "exit_codes"),
    [
        (NEEDY, "needs", "Call", [0, 0]),
        (after_webhook(call_workflow("child")), "needs", "Child", [0, 0]),
        (MISTAKES["parameter"][0], "warning", "Charge", [0, 1]),
        (after_webhook(node("Sheet", "googleSheets")), "unsupported", "Sheet", [1, 1]),
        (after_webhook(node("Future", "set", version=99)), "unsupported", "Future", [1, 1]),
        (after_webhook(node("Python", "code", {"language": "python"}, version=2)), "unsupported", "Python", [1, 1]),
        (after_webhook(charge({"url": ""})), "invalid", "Charge", [1, 1]),
        (after_webhook(charge(onError="shrug")), "invalid", "Charge", [1, 1]),
        (after_webhook(webhook() | {"name": "Twin"}), "invalid", "Twin", [1, 1]),
        (after_webhook(charge(), onceward={"concurrency": {"limit": 1, "key": "={{ ( }}"}}), "invalid", None, [1, 1]),
        ({"no": "workflow"}, "invalid", None, [1, 1]),
    ],
)
def test_the_kind_decides_the_exit_code(tmp_path, document, kind, about, exit_codes):
    write(tmp_path, {"it": document})
    lenient, strict = command("check", tmp_path, "--json"), command("check", tmp_path, "--strict")
    [entry] = json.loads(lenient.stdout)
    assert (entry["problems"][0]["kind"], entry["problems"][0]["node"]) == (kind, about)
    assert [lenient.exit_code, strict.exit_code] == exit_codes


def test_json_has_an_entry_for_each_workflow_and_each_unreadable_file(tmp_path):
    (tmp_path / "list.json").write_text(json.dumps([after_webhook(charge()), after_webhook(charge())]))
    (tmp_path / "empty.json").write_text("")
    (tmp_path / "workflow.schema.json").write_text('{"type": "object"}')
    assert json.loads(command("check", tmp_path, "--json").stdout) == [
        {
            "file": f"{tmp_path}/empty.json",
            "problems": [{"kind": "invalid", "node": None, "message": "the file is empty"}],
        },
        {"file": f"{tmp_path}/list.json[0]", "problems": []},
        {"file": f"{tmp_path}/list.json[1]", "problems": []},
    ]


@pytest.mark.parametrize(
    ("typed", "kind", "meant"),
    [
        ("n8n-nodes-base.httprequest", "invalid", "n8n-nodes-base.httpRequest"),
        ("webhook", "invalid", "n8n-nodes-base.webhook"),
        ("n8n-nodes-base.htpRequest", "unsupported", "n8n-nodes-base.httpRequest"),
        ("n8n-nodes-base.mrege", "unsupported", "n8n-nodes-base.merge"),
        ("n8n-node-base.set", "unsupported", "n8n-nodes-base.set"),
        ("n8n-nodes-base.gitlabTrigger", "unsupported", None),
        ("@n8n/n8n-nodes-langchain.code", "unsupported", None),
    ],
)
def test_a_misspelt_type_gets_a_suggestion(tmp_path, typed, kind, meant):
    [problem] = found_in(tmp_path, {"it": after_webhook(charge() | {"type": typed})})["it"]
    assert problem["kind"] == kind
    assert problem["message"].partition("; ")[2] == (f'did you mean "{meant}"?' if meant else "")


def test_all_files_share_one_sandbox_and_those_without_javascript_need_none(tmp_path, monkeypatch):
    started, spawn = [], process.spawn_deno
    monkeypatch.setattr(process, "spawn_deno", lambda *given: started.append(given) or spawn(*given))
    found_in(tmp_path, {"plain": after_webhook(charge())})
    assert started == []
    found_in(tmp_path, {name: each[0] for name, each in MISTAKES.items()})
    assert len(started) == 1


def test_import_shows_the_same_warnings_and_publishes(cluster, tmp_path):
    subject = charge({"sendHeader": True, "url": "={{ $('Nope').item.json.url }}"}, retryOnFial=True)
    write(tmp_path, {"it": after_webhook(subject)})
    heading, *warnings = command("import", tmp_path, "--publish", **cluster.settings).stdout.splitlines()
    assert heading.endswith("published")
    assert len(warnings) == 3
    assert warnings == command("check", tmp_path).stdout.splitlines()[1:]
