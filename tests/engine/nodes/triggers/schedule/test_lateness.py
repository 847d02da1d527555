import pytest

from engine.context.triggers.rules import lateness_of


@pytest.mark.parametrize(("given", "grace"), [(None, None), (0, None), (5, 60), ("=300", 300), (10**9, 30 * 86400)])
def test_the_grace_period_is_brought_into_its_range(given, grace):
    assert lateness_of({"misfireGraceSeconds": given}) == ("coalesce", grace)


@pytest.mark.parametrize("parameters", [{"misfirePolicy": "never"}, {"misfireGraceSeconds": "long"}])
def test_a_refusal_names_the_option(parameters):
    with pytest.raises(ValueError, match=f"^{next(iter(parameters))}: must be"):
        lateness_of(parameters)
