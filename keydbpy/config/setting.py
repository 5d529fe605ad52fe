"""How a setting is declared."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypedDict, TypeVar, Unpack

T = TypeVar("T")

_UNITS = {"": 1, "b": 1, "k": 10**3, "kb": 2**10, "m": 10**6, "mb": 2**20, "g": 10**9, "gb": 2**30}
_INT64_MAX = 2**63 - 1
INT32_MAX = 2**31 - 1
MAX_PORT = 65535


class Traits(TypedDict, total=False):
    aliases: tuple[str, ...]
    mutable: bool
    protected: bool
    secret: bool
    many_words: bool
    repeatable: bool
    merge: Callable[[Any, Any], Any]


@dataclass(frozen=True, eq=False)
class Setting(Generic[T]):
    """`parse` raises `ValueError` with the reason, in words for a user."""

    name: str
    default: T
    about: str
    parse: Callable[[str], T]
    render: Callable[[T], str]
    aliases: tuple[str, ...] = ()
    # Whether CONFIG SET may change it.
    mutable: bool = True
    # Closed to clients unless enable-protected-configs allows it.
    protected: bool = False
    # Kept out of logs, MONITOR and SLOWLOG.
    secret: bool = False
    # In a file or as a flag it takes several words, which are joined by spaces.
    many_words: bool = False
    # Its lines in a file add up, as those of `save` do. An empty one starts over.
    repeatable: bool = False
    # Combines the value so far with a parsed one that names only some of its parts.
    merge: Callable[[Any, Any], Any] | None = None
    # Accepted and remembered for the sake of existing config files, but it changes nothing.
    inert: bool = False


# Every declared setting, by name and by alias.
DECLARED: dict[str, Setting[Any]] = {}


def declare(
    name: str,
    default: T,
    about: str,
    parse: Callable[[str], T],
    render: Callable[[T], str],
    **traits: Unpack[Traits],
) -> Setting[T]:
    setting = Setting(name, default, about, parse, render, **traits)
    for spelling in (name, *setting.aliases):
        if DECLARED.setdefault(spelling, setting) is not setting:
            raise RuntimeError(f"the setting {spelling} is declared twice")
    return setting


def boolean(name: str, default: bool, about: str, **traits: Unpack[Traits]) -> Setting[bool]:
    return declare(name, default, about, parse_boolean, render_boolean, **traits)


def choice(
    name: str, default: str, about: str, choices: tuple[str, ...], **traits: Unpack[Traits]
) -> Setting[str]:
    def parse(value: str) -> str:
        if value.lower() not in choices:
            raise ValueError(f"argument(s) must be one of the following: {', '.join(choices)}")
        return value.lower()

    listed = ", ".join(f"`{word}`" for word in choices)
    return declare(name, default, f"{about} One of {listed}.", parse, str, **traits)


def text(name: str, default: str, about: str, **traits: Unpack[Traits]) -> Setting[str]:
    return declare(name, default, about, parse_text, str, **traits)


def parse_text(value: str) -> str:
    # No path, address or name can hold one, and the system calls that take them would raise.
    if "\0" in value:
        raise ValueError("argument must not contain a NUL byte")
    return value


def parse_boolean(value: str) -> bool:
    if value.lower() not in ("yes", "no"):
        raise ValueError("argument must be 'yes' or 'no'")
    return value.lower() == "yes"


def render_boolean(on: bool) -> str:
    return "yes" if on else "no"


def parse_integer(value: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,19}", value):
        raise ValueError("argument couldn't be parsed into an integer")
    return int(value)


def parse_bytes(value: str) -> int:
    """A size such as `100`, `5k` (thousands) or `64mb` (powers of two)."""
    match = re.fullmatch(r"([0-9]{1,19})([a-z]*)", value.lower())
    if match is None or match[2] not in _UNITS:
        raise ValueError("argument must be a memory value")
    return int(match[1]) * _UNITS[match[2]]


def parse_amount(value: str) -> int:
    """A size, or any integer."""
    has_unit = value[:1].isdigit() and value[-1:].isalpha()
    return parse_bytes(value) if has_unit else parse_integer(value)


def _number(
    parse_number: Callable[[str], int],
    name: str,
    default: int,
    about: str,
    *,
    low: int = 0,
    high: int = _INT64_MAX,
    **traits: Unpack[Traits],
) -> Setting[int]:
    def parse(value: str) -> int:
        number = parse_number(value)
        if not low <= number <= high:
            raise ValueError(f"argument must be between {low} and {high} inclusive")
        return number

    return declare(name, default, about, parse, str, **traits)


integer = partial(_number, parse_integer)
memory = partial(_number, parse_bytes)
amount = partial(_number, parse_amount)
