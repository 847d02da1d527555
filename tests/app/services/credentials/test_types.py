import pytest

from app.platform.errors import BadInput
from app.services.credentials.expressions import OwnExpressions
from app.services.credentials.types import checked_data, json_schema, with_defaults
from engine.model.errors import NodeError
from engine.packages.catalog import installed

SECRET = "hush-hush"
CLIENT = {"site": "https://shop.example/", "clientId": "id", "clientSecret": SECRET}

pytestmark = pytest.mark.usefixtures("shop")


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ({"key": "k", "user": "", "hint": "", "gone": None}, {"key": "k"}),
        ({"mode": "login", "user": "ada", "key": "kept"},) * 2,
        ({"key": "k", "port": "8443", "prefix": ""}, {"key": "k", "port": 8443, "prefix": ""}),
        ({"key": "k", "port": "={{ $json.port }}", "allowedHttpRequestDomains": "none"},) * 2,
    ],
)
def test_data_that_fits_the_description_is_stored(given, stored):
    assert checked_data("shopApi", given) == stored


@pytest.mark.parametrize(
    ("type_name", "given", "cause"),
    [
        ("shopApi", {}, "data.key: is required"),
        ("shopApi", {"mode": "login", "key": SECRET}, "data.user: is required"),
        ("shopApi", {"kye": SECRET}, "data.kye: is not a field of shopApi (its fields: mode, key, user,"),
        ("shopApi", {"key": [SECRET]}, "data.key: must be text"),
        ("shopApi", {"mode": SECRET}, "data.mode: must be one of key, login"),
        ("shopApi", {"key": "k", "port": SECRET}, "data.port: must be a number"),
        ("shopApi", {"key": "k", "port": True}, "data.port: must be a number"),
        ("shopApi", {"key": "k", "live": SECRET}, "data.live: must be true or false"),
        ("shopApi", {"key": "k", "oauthTokenData": {"access_token": SECRET}}, "data.oauthTokenData: is not a field"),
        ("shopOAuth2Api", CLIENT | {"oauthTokenData": SECRET}, "data.oauthTokenData: must be an object"),
        ("slackApi", {"accessToken": SECRET}, "`onceward packages install n8n`"),
    ],
)
def test_a_refusal_names_the_field_and_not_its_value(type_name, given, cause):
    with pytest.raises(BadInput) as refusal:
        checked_data(type_name, given)
    assert cause in str(refusal.value)
    assert SECRET not in str(refusal.value)


def test_only_the_token_of_a_sign_in_is_taken_over():
    given = CLIENT | {"oauthTokenData": '{"access_token": "a", "n8n_expires_at": "1700000000000"}', "csrfSecret": "c"}
    token = {"access_token": "a", "renew_at": 1700000000}
    assert checked_data("shopOAuth2Api", given) == CLIENT | {"oauthTokenData": token}
    assert "oauthTokenData" not in checked_data("shopOAuth2Api", given | {"grantType": "clientCredentials"})


def test_a_built_in_type_keeps_its_own_defaults_and_needs_no_package():
    filled = with_defaults("githubApi", {"accessToken": "t"})
    assert (filled["server"], filled["extra"]) == ("https://api.github.com", "x")
    assert "grantType" not in checked_data("oAuth2Api", {"accessTokenUrl": "u", "clientId": "i"})
    assert with_defaults("oAuth2Api", {})["grantType"] == "clientCredentials"
    assert [with_defaults(name, {})["oauthTokenData"] for name in ("oAuth2Api", "shopOAuth2Api")] == [{}, {}]
    installed.use(None)
    assert with_defaults("githubApi", checked_data("githubApi", {"accessToken": "t"})) == {"accessToken": "t"}


async def test_defaults_read_other_fields_and_leave_a_workflows_expressions_alone():
    expressions = OwnExpressions({"SITE": "https://shop.example/"})
    data = with_defaults("shopOAuth2Api", CLIENT | {"site": "={{ $env.SITE }}", "clientId": "={{ $json.id }}"})
    evaluated = await expressions.evaluated(data)
    assert [evaluated[name] for name in ("grantType", "accessTokenUrl", "clientId")] == [
        "authorizationCode",
        "https://shop.example/token",
        "={{ $json.id }}",
    ]
    with pytest.raises(NodeError, match=r"^the expression of its field key failed$"):
        await expressions.evaluated({"key": f"={{{{ $env['{SECRET}'] }}}}"})


def test_the_schema_requires_only_what_every_mode_needs():
    assert json_schema("shopOAuth2Api")["required"] == ["clientId", "clientSecret", "site"]
    schema = json_schema("shopApi")
    assert (schema["required"], schema["properties"]["mode"]["enum"]) == ([], ["key", "login"])
    assert json_schema("httpHeaderAuth")["required"] == ["name"]


async def test_n8ns_own_types_get_their_defaults(packages):
    assert all(json_schema(name)["properties"] for name in packages.credential_types)
    given = checked_data("zendeskOAuth2Api", {"subdomain": "acme", "clientId": "id", "clientSecret": SECRET})
    data = await OwnExpressions({}).evaluated(with_defaults("zendeskOAuth2Api", given))
    assert data["accessTokenUrl"].startswith("https://acme.zendesk.com/")
