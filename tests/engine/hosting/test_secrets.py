import pytest

from engine.hosting.secrets import KnownSecrets, is_sign_in


@pytest.mark.parametrize(("target", "expected"), [("/oauth/token?tenant=1", True), ("/sms?text=your+login", False)])
def test_only_the_path_makes_a_request_a_sign_in(target, expected):
    request = {"method": "POST", "url": f"https://shop.example{target}", "headers": {"authorization": "Basic YTpi"}}
    assert is_sign_in(request, KnownSecrets().masked(request)) is expected


def test_a_write_with_content_is_no_sign_in_whatever_its_path():
    headers = {"authorization": "Basic YTpi"}
    request = {"method": "POST", "url": "https://shop.example/sessions", "headers": headers, "body": "amount=5"}
    assert not is_sign_in(request, KnownSecrets().masked(request))
