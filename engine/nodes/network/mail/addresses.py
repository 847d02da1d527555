"""Lists of addresses, as mail programs write them and as people type them.

The standard library's readers give up on much of that, and on more of it in each release.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<quoted> "(?:[^"\\]|\\.){0,300}+"(?!@) )  # bounded, or quotes that never end would take quadratic time
    | (?P<comment> \([^()]*\) )
    | (?P<bracketed> <[^<>]*> )
    | (?P<end> [,;\r\n] )
    | (?P<colon> :(?=[\s;]|$) )
    | (?P<word> =\?[^?\s]+\?[bqBQ]\?[^?]*\?= | "[^"]*"@[^\s,;<>]+ | (?:[^\s,;:<"(]|:(?![\s;]|$))+ | \S )
    """,
    re.VERBOSE | re.DOTALL,
)
_MAX_CHARACTERS = 2**18


class Address(NamedTuple):
    name: str
    address: str


class Group(NamedTuple):
    name: str
    members: list[Address]


def parse_addresses(text: str, decode: Callable[[str], str] = str) -> list[Address | Group]:
    """`decode` is applied to each name. Words that belong to no address give one whose `address` is empty."""
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(f"a list of addresses is over the limit of {_MAX_CHARACTERS:,} characters")
    found: list[Address | Group] = []
    group: Group | None = None
    stray: list[str] = []
    for tokens, end in _entries(text):
        words = [value for kind, value in tokens if kind in ("word", "quoted")]
        addresses = [value.strip() for kind, value in tokens if kind == "bracketed"]
        if not addresses:
            addresses = [value for kind, value in tokens if kind == "word" and "@" in value]
            words = [value for kind, value in tokens if kind == "quoted" or (kind == "word" and "@" not in value)]
        if end == ":" and not addresses:
            found.append(group := Group(decode(" ".join([*stray, *words])), []))
            stray = []
            continue
        if not addresses:
            stray += [" ".join(words)] if words else []
        else:
            into = group.members if group else found
            name = " ".join(words or [value for kind, value in tokens if kind == "comment"])
            if stray and name:  # Doe, Jane <jane@example.com>
                name = ", ".join([*stray, name])
            elif stray:
                into.append(Address(decode(", ".join(stray)), ""))
            for address in addresses:
                into.append(Address(decode(name), address))
                name = ""
            stray = []
        group = None if end == ";" else group
    return [*found, Address(decode(", ".join(stray)), "")] if stray else found


def _entries(text: str) -> Iterator[tuple[list[tuple[str, str]], str]]:
    """The kinds and values of each entry's tokens, and what ends it."""
    tokens: list[tuple[str, str]] = []
    for token in _TOKEN.finditer(text):
        kind = str(token.lastgroup)
        if kind in ("end", "colon"):
            yield tokens, token[0]
            tokens = []
        else:
            tokens.append((kind, token[0] if kind == "word" else re.sub(r"\\(.)", r"\1", token[0][1:-1])))
    yield tokens, ""
