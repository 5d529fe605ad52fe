"""What a screen is given and what it answers, and how addresses name jobs."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode

from keydbpy.cli.dashboard.backend import Backend, Ref

_MOST_FIELDS = 1000
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class BadRequestError(Exception):
    """An address or a form that no page of the dashboard makes."""


class Words:
    """The fields of a query or a form. Bytes that are not UTF-8 survive as surrogates."""

    def __init__(self, encoded: str) -> None:
        try:
            self._pairs = parse_qsl(
                encoded, True, errors="surrogateescape", max_num_fields=_MOST_FIELDS
            )
        except ValueError:
            raise BadRequestError(f"a request has {_MOST_FIELDS} fields at most") from None
        self.by_name = dict(self._pairs)

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    def __getitem__(self, name: str) -> str:
        return self.by_name.get(name, "")

    def all(self, name: str) -> list[str]:
        return [value for own, value in self._pairs if own == name]

    def number(self, name: str, default: int = 0) -> int:
        return whole_number(self[name], name) if self[name] else default

    def choice(self, name: str, choices: Collection[str]) -> str | None:
        if self[name] and self[name] not in choices:
            raise BadRequestError(f"{name} must be one of {', '.join(choices)}")
        return self[name] or None


@dataclass(frozen=True)
class Visit:
    backend: Backend
    query: Words
    form: Words

    @property
    def ref(self) -> Ref:
        """The job that the address names."""
        if "name" not in self.query:
            raise BadRequestError("the address names no job")
        return Ref(self.query.number("db", self.backend.home_db), as_bytes(self.query["name"]))


class Notice(NamedTuple):
    """Shown once, at the top of the next page."""

    text: str
    is_bad: bool = False


@dataclass(frozen=True)
class Page:
    template: str
    values: dict[str, Any] = field(default_factory=dict)
    status: int = 200


@dataclass(frozen=True)
class Redirect:
    to: str
    notice: Notice | None = None


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def whole_number(text: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise BadRequestError(f"{what} must be a whole number")
    return int(text)


def address(path: str, ref: Ref | None = None, /, **fields: object) -> str:
    """A name goes in the query, where `..` and `/` mean nothing. Empty fields are left out."""
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    query = urlencode((ref._asdict() if ref else {}) | given, safe=":", errors="surrogateescape")
    return f"{path}?{query}" if query else path


def token_of(ref: Ref) -> str:
    """For a form's field or an element's id."""
    return f"{ref.db}:{quote(ref.name, safe=':')}"


def ref_from(token: str) -> Ref:
    db, _, name = token.partition(":")
    return Ref(whole_number(db, "a database"), unquote_to_bytes(as_bytes(name)))


def own_path(path: str) -> str:
    """So that no link can make the dashboard send someone to another site."""
    return path if _OWN_PATH.fullmatch(path) else "/"
