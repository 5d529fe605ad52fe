"""What a path selects in a document, for each kind of command.

A plain path that finds its value is never parsed: that takes longer than the search.
"""

from typing import Final, NamedTuple

from keydbpy.datatypes.json import errors
from keydbpy.datatypes.json.limits import MAX_PATH
from keydbpy.datatypes.json.paths import steps_of
from keydbpy.datatypes.json.scanner import Span, end_of, locate
from keydbpy.datatypes.json.search import Search, Step
from keydbpy.datatypes.json.steps import Member
from keydbpy.protocol.replies import CommandError

_MAX_PATH: Final = MAX_PATH


class Places(NamedTuple):
    """Where a value is to be set."""

    existing: list[Span]
    # The objects that lack the member with this quoted name.
    lacking: list[Span]
    name: bytes


def is_jsonpath(path: bytes) -> bool:
    return path.startswith(b"$")


def is_root(path: bytes) -> bool:
    return path == b"$" or path == b"."


def plainly(text: bytes, path: bytes) -> Span | None:
    """The one value of a path like `$.a.b[2]`, if it is such a path and finds one."""
    start = locate(text, path) if len(path) <= _MAX_PATH else -1
    if start < 0:
        return None
    return start, end_of(text, start) if start else len(text)


def to_read(text: bytes, path: bytes) -> list[Span]:
    """A JSONPath that leads nowhere finds nothing. For the older syntax that is an error."""
    span = plainly(text, path)
    return read_by(Search(text, is_jsonpath(path)), path) if span is None else [span]


def read_by(search: Search, path: bytes) -> list[Span]:
    """`to_read`, for several paths that share a budget and a syntax."""
    spans = search.follow(steps_of(path))
    if not (spans or search.is_jsonpath):
        raise CommandError(search.dead_end or errors.NO_PATH)
    return spans


def to_change(text: bytes, path: bytes) -> list[Span]:
    """Each value once. An index that is out of bounds, or the like, is an error."""
    span = plainly(text, path)
    return _strictly(Search(text, is_jsonpath(path)), steps_of(path)) if span is None else [span]


def to_delete(text: bytes, path: bytes) -> list[Span]:
    span = plainly(text, path)
    try:
        search = Search(text, is_jsonpath(path), changes_members=True)
        spans = _strictly(search, steps_of(path)) if span is None else [span]
    except CommandError as error:
        if error.args[0] not in (errors.NO_PATH, errors.BAD_PATH):
            raise
        return []
    # The root is in no container that it could be taken from.
    return [span for span in spans if span[0]]


def to_set(text: bytes, path: bytes) -> Places:
    """Only a name at the end of a path with no descent can add a member."""
    steps = steps_of(path)
    search = Search(text, is_jsonpath(path), changes_members=True)
    last = steps[-1] if steps else None
    if not isinstance(last, Member) or any(step.descends for step in steps):
        return Places(_strictly(search, steps), [], b"")
    places = Places([], [], last.name)
    # valkey-json reads a name that it does not find as a JSON Pointer would.
    pointed = Member(last.name.replace(b"~1", b"/").replace(b"~0", b"~"))
    for parent in _strictly(search, steps[:-1]):
        if search.opens_with(parent, b"{"):
            found = last.take(search, parent)
            if not found and pointed.name != last.name:
                found = pointed.take(search, parent)
            places.existing.extend(found)
            places.lacking.extend([] if found else [parent])
        elif not search.has_branched:
            raise CommandError(errors.NO_PLACE_FOR_MEMBER)
    return places


def _strictly(search: Search, steps: tuple[Step, ...]) -> list[Span]:
    spans = search.follow(steps)
    if search.dead_end is not None:
        raise CommandError(search.dead_end)
    return list(dict.fromkeys(spans))
