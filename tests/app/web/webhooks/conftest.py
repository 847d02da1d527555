import pytest


@pytest.fixture(scope="module")
def add_credential(server):
    def add(name, type_name, /, **data):
        created = server.api("POST", "/credentials", {"name": name, "type": type_name, "data": data})
        assert created.status == 200, created.body
        return created.json["id"]

    return add


@pytest.fixture(scope="module")
def executions_of(shared_cluster):
    return lambda workflow_id: shared_cluster.column(
        "select id::text from onceward.executions where workflow_id = $1 order by created_at", workflow_id
    )


@pytest.fixture(scope="module")
def front(shared_cluster):
    """A second instance, which runs nothing."""
    return shared_cluster.start("--role", "webhook")
