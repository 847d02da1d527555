import pytest

from engine.model.credentials import Credential, Reference, choose
from engine.model.errors import NodeError

STORED = [
    Credential("1", "Shop", "httpBasicAuth", {"password": "hush"}),
    Credential("2", "Shop", "postgres", {}),
    Credential("3", "Twin", "postgres", {}),
    Credential("4", "Twin", "postgres", {}),
]


@pytest.mark.parametrize(("id_", "name", "found"), [("4", "Shop", "4"), ("gone", "Shop", "2"), ("1", "Shop", "2")])
def test_a_credential_of_the_right_type_is_found_by_id_and_else_by_name(id_, name, found):
    assert choose(Reference("postgres", id_, name), ["postgres"], STORED).id == found


def test_a_name_that_two_credentials_share_is_not_guessed_at():
    with pytest.raises(NodeError, match="ambiguous"):
        choose(Reference("postgres", "", "Twin"), ["postgres"], STORED)


def test_a_credential_does_not_print_its_data():
    assert "hush" not in repr(STORED)
