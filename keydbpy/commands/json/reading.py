"""Commands that return values of any type, or describe them."""

from itertools import chain
from typing import Final

from keydbpy.commands.json.access import (
    READS,
    ROOT,
    check_kind,
    check_reply,
    document_at,
    last_path,
    shaped,
    to_measure,
)
from keydbpy.commands.json.dialect import is_redis, is_redis_resp3
from keydbpy.datatypes.json import errors
from keydbpy.datatypes.json.document import Document
from keydbpy.datatypes.json.layout import laid_out
from keydbpy.datatypes.json.numbers import NUMBER_STARTS, number_of, shortest
from keydbpy.datatypes.json.scanner import Span, children, count
from keydbpy.datatypes.json.search import Search
from keydbpy.datatypes.json.selection import is_jsonpath, plainly, read_by, to_read
from keydbpy.datatypes.json.strings import quote, unquote
from keydbpy.datatypes.json.values import array_of, members_of, type_of
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import INSPECT, READ, Keys
from keydbpy.protocol.replies import CommandError, Reply, Status

_LAYOUT_OPTIONS: Final = (b"INDENT", b"NEWLINE", b"SPACE")
_OBJECT: Final = Status(b"{")
_ARRAY: Final = Status(b"[")
_WORDS: Final = {b"true": Status(b"true"), b"false": Status(b"false"), b"null": None}


@command(
    "json.get",
    "key [INDENT text] [NEWLINE text] [SPACE text] [NOESCAPE] [path ...]",
    -2,
    READS,
    Keys(READ),
    about="Return the values at some paths, as JSON.",
)
def json_get(call: Call, args: list[bytes]) -> Reply:
    if len(args) == 2 or (len(args) == 3 and args[2].startswith((b"$", b"."))):
        document = document_at(call, args[1])
        if document is None:
            return None
        return document.text() if len(args) == 2 else _json_at(document.text(), args[2])
    paths, layout = _paths_and_layout(args)
    document = document_at(call, args[1])
    if document is None:
        return None
    text = document.text()
    json = _json_at(text, paths[0]) if len(paths) == 1 else _json_by_path(text, paths)
    return laid_out(json, *layout) if any(layout) else json


@command(
    "json.mget", "key [key ...] path", -3, READS, Keys(READ, 1, -2),
    about="Return the values at one path in several documents.",
)  # fmt: skip
def json_mget(call: Call, args: list[bytes]) -> Reply:
    replies: list[Reply] = []
    size = 0
    for key in args[1:-1]:
        document = document_at(call, key)
        try:
            json = None if document is None else _json_at(document.text(), args[-1])
        except CommandError as error:
            _allow_absence(error)
            json = None
        replies.append(json)
        size += len(json or b"")
        check_reply(size)
    return replies


@command(
    "json.type",
    "key [path]",
    -2,
    READS,
    Keys(READ),
    about="Name the types of the values at a path.",
)
def json_type(call: Call, args: list[bytes]) -> Reply:
    path = last_path(args, 2, "json.type")
    text, spans = _found_if_any(document_at(call, args[1]), path)
    reply = None if spans is None else shaped(path, [Status(type_of(text, each)) for each in spans])
    return [reply] if is_redis_resp3(call) else reply


@command(
    "json.resp", "key [path]", -2, READS, Keys(READ),
    about="Return the values at a path as nested replies.",
)  # fmt: skip
def json_resp(call: Call, args: list[bytes]) -> Reply:
    path = last_path(args, 2, "json.resp")
    document = document_at(call, args[1])
    if document is None:
        return None
    text = document.text()
    spans = to_read(text, path)
    if not is_jsonpath(path):
        return _as_reply(call, text, spans[0])
    return [_as_reply(call, text, span) for span in _few_enough(spans)]


@command(
    "json.objlen", "key [path]", -2, READS, Keys(INSPECT),
    about="Count the members of the objects at a path.",
)  # fmt: skip
def json_objlen(call: Call, args: list[bytes]) -> Reply:
    path = last_path(args, 2, "json.objlen")
    document = to_measure(call, args[1], path)
    if is_redis(call) and _found_if_any(document, path)[1] is None:
        return None
    return _counts(document, path, b"{", errors.NOT_OBJECT)


@command(
    "json.arrlen", "key [path]", -2, READS, Keys(INSPECT),
    about="Count the elements of the arrays at a path.",
)  # fmt: skip
def json_arrlen(call: Call, args: list[bytes]) -> Reply:
    path = last_path(args, 2, "json.arrlen")
    return _counts(to_measure(call, args[1], path), path, b"[", errors.NOT_ARRAY)


@command(
    "json.objkeys", "key [path]", -2, READS, Keys(READ),
    about="Name the members of the objects at a path.",
)  # fmt: skip
def json_objkeys(call: Call, args: list[bytes]) -> Reply:
    path = last_path(args, 2, "json.objkeys")
    text, spans = _found_if_any(to_measure(call, args[1], path), path)
    if spans is None:
        return None
    check_kind(text, spans, path, b"{", errors.NOT_OBJECT)
    names = [list(map(unquote, members_of(text, start))) for start, _ in _few_enough(spans)]
    if is_jsonpath(path):
        return names
    return next(filter(None, names), [])


def _paths_and_layout(args: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    paths, layout = [], dict.fromkeys(_LAYOUT_OPTIONS, b"")
    words = iter(args[2:])
    for word in words:
        option = word.upper()
        if option in layout:
            text = next(words, None)
            if text is None:
                raise CommandError(errors.BAD_COMMAND)
            layout[option] = text
        elif option != b"NOESCAPE":
            paths.append(word)
    return paths or [ROOT], list(layout.values())


def _json_at(text: bytes, path: bytes) -> bytes:
    span = plainly(text, path)
    if span is None:
        return _json_of(Search(text, is_jsonpath(path)), path)
    value = text[span[0] : span[1]]
    return b"".join((b"[", value, b"]")) if is_jsonpath(path) else value


def _json_by_path(text: bytes, paths: list[bytes]) -> bytes:
    """One JSONPath among them makes them all so."""
    search = Search(text, any(map(is_jsonpath, paths)))
    members, size = [], 0
    for path in paths:
        members.append(quote(path) + b":" + _json_of(search, path))
        size += len(members[-1])
        check_reply(size)
    return b"{%b}" % b",".join(members)


def _json_of(search: Search, path: bytes) -> bytes:
    text, spans = search.text, read_by(search, path)
    if search.is_jsonpath:
        return array_of([text[start:end] for start, end in _few_enough(spans)])
    return text[spans[0][0] : spans[0][1]]


def _few_enough(spans: list[Span]) -> list[Span]:
    check_reply(sum([end - start for start, end in spans]))
    return spans


def _found_if_any(document: Document | None, path: bytes) -> tuple[bytes, list[Span] | None]:
    """The text and the path's values. None if the key or the path is absent."""
    if document is None:
        return b"", None
    text = document.text()
    try:
        return text, to_read(text, path)
    except CommandError as error:
        _allow_absence(error)
        return text, None


def _allow_absence(error: CommandError) -> None:
    if error.args[0] not in (errors.NO_PATH, errors.BAD_PATH):
        raise CommandError(error.args[0])


def _counts(document: Document | None, path: bytes, bracket: bytes, error: str) -> Reply:
    if document is None:
        return None
    text = document.text()
    spans = to_read(text, path)
    check_kind(text, spans, path, bracket, error)
    return shaped(path, [count(text, at) if text[at] in bracket else None for at, _ in spans])


def _as_reply(call: Call, text: bytes, span: Span) -> Reply:
    """It recurses as deep as the document."""
    start, end = span
    if text.startswith(b"{", start):
        members = members_of(text, start).items()
        pairs = [[unquote(name), _as_reply(call, text, each)] for name, each in members]
        return [_OBJECT, *(chain.from_iterable(pairs) if is_redis(call) else pairs)]
    if text.startswith(b"[", start):
        return [_ARRAY, *[_as_reply(call, text, each) for each in children(text, start)]]
    value = text[start:end]
    if value[0] in NUMBER_STARTS:
        number = number_of(value)
        return number if isinstance(number, int) or is_redis_resp3(call) else shortest(number)
    return unquote(value) if value.startswith(b'"') else _WORDS[value]
