"""What a package's code can and cannot do to the server and to other workflows."""

from contextlib import closing

import psutil
import pytest

from tests.support.cluster import last_output, onceward
from tests.support.registry import Registry, with_n8n
from tests.support.waiting import eventually
from tests.support.workflows import called, chain, node

TEXT = "this.getNodeParameter('text', 0)"
NODES = {
    "Calls": f"return await this.helpers.httpRequest({{ method: 'POST', url: {TEXT}, body: {{ id: Math.random() }} }})",
    "Throws": "throw new Error('out of tea')",
    "ThrowsLater": "await new Promise(() => setTimeout(() => { throw new Error('spilt') }))",
    "Hangs": "await new Promise(() => {})",
    "Spins": "for (;;);",
    "Swells": "for (const all = [];;) all.push(Buffer.alloc(2 ** 26, 1));",
    "Exits": "process.exit(3)",
    "Counts": "const data = this.getWorkflowStaticData('node'); return data.count = (data.count ?? 0) + 1",
    "Evaluates": f"return this.evaluateExpression({TEXT}, 0)",
    "Escapes": f"""
        const outcome = async (work) => {{ try {{ await work(); return 'allowed' }} catch {{ return 'refused' }} }};
        const [port, file] = {TEXT}.split(' ');
        return [
            await outcome(() => Deno.connect({{ hostname: '127.0.0.1', port: Number(port) }})),
            await outcome(() => require('fs').readFileSync(file)),
            await outcome(() => require('fs').writeFileSync(file, '')),
            await outcome(() => require('child_process').execFileSync('/bin/true')),
            Object.keys(process.env).filter((name) => /KEY|DATABASE/.test(name)),
        ]""",
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory, packages_dir):
    directory = with_n8n(tmp_path_factory.mktemp("packages"), packages_dir)
    with closing(Registry()) as registry:
        registry.publish("n8n-nodes-trouble", NODES)
        arguments = ("packages", "install", "n8n-nodes-trouble", "--accept-license")
        assert onceward(*arguments, packages_dir=directory, **registry.environment).returncode == 0
    return directory


@pytest.fixture(scope="module")
def server(shared_cluster, directory):
    return shared_cluster.start(packages_dir=directory, package_seconds=3, package_memory_megabytes=512)


def published(server, name, text=""):
    return server.publish(chain(called(), node(name, "", {"text": text}, type=f"n8n-nodes-trouble.{name.lower()}")))


def got(server, execution_id):
    return last_output(server.execution(execution_id))[0]["got"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Throws", "out of tea"),
        ("ThrowsLater", "spilt"),
        ("Hangs", "time limit of 3 s"),
        ("Spins", "time limit of 3 s"),
        ("Swells", "memory limit of 512 MB"),
        ("Exits", "ended its process"),
    ],
)
def test_a_node_in_trouble_fails_alone(server, recording_upstream, name, cause):
    answer = recording_upstream.hold("/charge")
    bystander = server.begin(published(server, "Calls", f"{recording_upstream.url}/charge"))
    recording_upstream.wait_for("/charge")
    failed = server.execution(server.begin(published(server, name)))["data"]["resultData"]
    assert failed["lastNodeExecuted"] == name
    assert cause in failed["error"]["message"]
    answer.set()
    assert got(server, bystander)["path"] == "/charge"
    assert recording_upstream.paths == ["/charge"]


def test_the_host_has_no_network_no_files_no_programs_and_no_settings(server, recording_upstream, tmp_path):
    (file := tmp_path / "private").write_text("kept")
    workflow_id = published(server, "Escapes", f"{recording_upstream.url.rpartition(':')[2]} {file}")
    assert got(server, server.begin(workflow_id)) == [*["refused"] * 4, []]
    assert file.read_text() == "kept"


def test_an_expression_that_the_node_finds_by_itself_runs_in_the_sandbox(server):
    workflow_id = published(server, "Evaluates", "={{ $json.template }}")
    given = {"template": "{{ [typeof Deno, typeof require, $('Start').item.json.n].join() }}", "n": 7}
    assert got(server, server.begin(workflow_id, given)) == "undefined,undefined,7"


def test_static_data_is_kept_between_executions(server):
    workflow_id = published(server, "Counts")
    assert [got(server, server.begin(workflow_id)) for _ in range(2)] == [1, 2]


def test_a_worker_without_the_package_leaves_the_work_and_starts_no_host(cluster, directory, tmp_path):
    publisher = cluster.start("--role", "webhook", packages_dir=directory)
    lacking = cluster.start(packages_dir=tmp_path / "none")
    execution_id = publisher.begin(published(publisher, "Counts"))
    cluster.wait_for_event(execution_id, "execution.waiting")
    assert [psutil.Process(each.process.pid).children() for each in (publisher, lacking)] == [[], []]
    (tmp_path / "none").symlink_to(directory)  # as an install would, while the server runs
    assert got(publisher, execution_id) == 1
    lacking.kill()
    eventually(
        lambda: (
            not [
                each
                for each in psutil.process_iter(["cmdline"])
                if str(tmp_path / "none") in " ".join(each.info["cmdline"] or ())
            ]
        )
    )
