"""The index of a small package that is ours, for tests that read descriptions and run no package's code."""

import json

import pytest

from app.services.packages.index import write_index
from engine.packages.catalog import MANIFEST, Installation, installed

PACKAGE = "n8n-nodes-shop"
SHOP = f"{PACKAGE}.shop"
ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" style="fill: teal"/>
<script>document.documentElement.id = "ran"</script></svg>"""


def field(name, kind="string", default="", *, choices=(), show=None, **more):
    described = {"name": name, "displayName": name.title(), "type": kind, "default": default}
    options = {"options": [{"name": each, "value": each} for each in choices]} if choices else {}
    return described | options | ({"displayOptions": {"show": show}} if show else {}) | more


def _credential(name, *properties, parents=()):
    return {
        "name": name,
        "title": name,
        "file": "none.js",
        "signs": False,
        "parents": parents,
        "properties": properties,
    }


_CREDENTIALS = [
    _credential(
        "oAuth2Api",
        field("grantType", "options", "authorizationCode", choices=["authorizationCode", "clientCredentials"]),
        *(field(name, required=True) for name in ("authUrl", "accessTokenUrl", "clientId", "clientSecret")),
    ),
    _credential("githubApi", field("server", default="https://elsewhere.example"), field("extra", default="x")),
    _credential(
        "shopApi",
        field("hint", "notice"),
        field("mode", "options", "key", choices=["key", "login"]),
        field("key", required=True, show={"mode": ["key"]}),
        field("user", required=True, show={"mode": ["login"]}),
        field("port", "number", 443),
        field("prefix", default="shop"),
        field("live", "boolean", False),
    ),
    _credential(
        "shopOAuth2Api",
        field("accessTokenUrl", "hidden", '={{ $self.authUrl.replace("authorize", "token") }}'),
        field("authUrl", "hidden", '={{ $self["site"].replace(/\\/$/, "") }}/authorize'),
        field("site", required=True),
        parents=["oAuth2Api"],
    ),
]
_NODE = {
    "displayName": "Shop <b>",
    "description": "Sells <b>goods</b> &amp; more",
    "inputs": ["main"],
    "outputs": ["main"],
    "credentials": [{"name": "shopApi"}],
    "properties": [
        field("hint", "notice"),
        field("resource", "options", "order", choices=["order", "stock"]),
        field("operation", "options", "ship", choices=["ship"], show={"resource": ["order"]}),
        field("operation", "options", "count", choices=["count"], show={"resource": ["stock"]}),
        field("store", "options", typeOptions={"loadOptionsMethod": "stores"}),
        field("express", "boolean", False, show={"@version": [{"_cnd": {"gte": 2}}]}),
        field(
            "lines",
            "fixedCollection",
            {},
            typeOptions={"multipleValues": True},
            options=[{"name": "line", "values": [field("count", "number", 1)]}],
        ),
    ],
}


@pytest.fixture(scope="module")
def shop_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    (root := directory / "tree" / "node_modules" / PACKAGE).mkdir(parents=True)
    (root / "shop.svg").write_text(ICON)
    versions = [{"numbers": [1, 1.1, 2], "methods": ["execute"], "description": _NODE}]
    nodes = [{"name": "shop", "file": "Shop.node.js", "icon": "file:shop.svg", "versions": versions}]
    write_index(directory / "tree", {PACKAGE: {"nodes": nodes, "credentials": _CREDENTIALS}}, Installation())
    (directory / MANIFEST).write_text(json.dumps({PACKAGE: {"version": "1.0.0", "licence": "MIT", "tree": "tree"}}))
    return directory


@pytest.fixture
def shop(shop_directory):
    """For code that runs in this process."""
    installed.use(lambda: shop_directory)
    return shop_directory
