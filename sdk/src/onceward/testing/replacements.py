"""What a test puts in the place of a step or a child: a value, an exception, a callable, or `NEVER`."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Final

NEVER: Final = object()  # it does not end, so that a timeout or another branch comes first


def as_callable(replacement: object) -> Callable[..., Any]:
    async def give(*_args: object, **_keywords: object) -> object:
        return replacement

    async def fail(*_args: object, **_keywords: object) -> object:
        raise error

    if isinstance(replacement, BaseException) or (
        isinstance(replacement, type) and issubclass(replacement, BaseException)
    ):
        error = replacement
        return fail
    return replacement if callable(replacement) else give


def stand_in(replacements: Mapping[Any, object], name: str, function: Callable[..., Any]) -> Callable[..., Any] | None:
    """What to call for that step, or None if it never ends. A replacement also gets the arguments of a partial."""
    bound = function if isinstance(function, functools.partial) else functools.partial(function)
    # Compared one by one, since a callable need not be hashable.
    found = [each for wanted in (name, bound.func) for key, each in replacements.items() if key == wanted]
    if not found:
        return function
    return None if found[0] is NEVER else functools.partial(as_callable(found[0]), *bound.args, **bound.keywords)
