"""What the server's settings let expressions and scripts see."""

import pytest

from app.platform.errors import BadInput
from app.platform.settings import read_settings
from tests.support.workflows import chain, edit_fields, node, webhook


def test_workflows_see_the_allowed_variables_and_the_servers_zone(cluster, monkeypatch):
    monkeypatch.setenv("REGION", "eu")
    monkeypatch.setenv("PASSWORD", "hunter2")
    server = cluster.start(env_allow="REGION, UNSET", timezone="Asia/Tokyo")
    seen = "[$env[$json.body.name], typeof $env.UNSET, new Date(0).getHours()].join()"
    server.publish(chain(webhook("expression"), edit_fields("Read", {"seen": f"={{{{ {seen} }}}}"})))
    server.publish(chain(webhook("script"), node("Read", "code", {"jsCode": f"return {{seen: {seen}}}"}, version=2)))
    for path in ("expression", "script"):
        assert server.call(path, {"name": "REGION"}).json == {"seen": "eu,undefined,9"}
        refused = server.execution(server.call(path, {"name": "PASSWORD"}).execution_id)
        assert "ONCEWARD_ENV_ALLOW" in refused["data"]["resultData"]["error"]["message"]


@pytest.mark.parametrize("names", ["REGION,ONCEWARD_ENCRYPTION_KEY", "onceward_api_key", "APP_*"])
def test_the_list_takes_neither_patterns_nor_the_servers_own_settings(monkeypatch, names):
    monkeypatch.setenv("ONCEWARD_ENV_ALLOW", names)
    with pytest.raises(BadInput, match="ONCEWARD_ENV_ALLOW"):
        read_settings()
