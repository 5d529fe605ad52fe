"""Commands that change or search the arrays in a document."""

from typing import Final

from keydbpy.commands.json.access import (
    EDITS,
    GROWS,
    READS,
    ROOT,
    at_most,
    check_depth,
    check_growth,
    check_kind,
    check_reply,
    existing,
    index_from,
    save,
    shaped,
    shaped_changes,
    value_from,
)
from keydbpy.commands.json.dialect import is_redis, record_document
from keydbpy.datatypes.json import edits, errors
from keydbpy.datatypes.json.numbers import NUMBER_STARTS
from keydbpy.datatypes.json.scanner import Span, children, count, element, end_of
from keydbpy.datatypes.json.selection import to_change, to_read
from keydbpy.datatypes.json.values import equality_key
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import DELETE, INSERT, READ, READ_DELETE, Keys
from keydbpy.protocol.replies import CommandError, Reply

_OPEN: Final = ord("[")


@command(
    "json.arrappend", "key path json [json ...]", -4, GROWS, Keys(INSERT),
    about="Append to the arrays at a path.",
)  # fmt: skip
def json_arrappend(call: Call, args: list[bytes]) -> Reply:
    return _insert(call, args[1], args[2], None, args[3:], b"json.arrappend")


@command(
    "json.arrinsert", "key path index json [json ...]", -5, GROWS, Keys(INSERT),
    about="Insert into the arrays at a path, before an index.",
)  # fmt: skip
def json_arrinsert(call: Call, args: list[bytes]) -> Reply:
    return _insert(call, args[1], args[2], index_from(args[3]), args[4:], b"json.arrinsert")


@command(
    "json.arrpop", "key [path [index]]", -2, EDITS, Keys(READ_DELETE),
    about="Take an element, by default the last, from the arrays at a path.",
)  # fmt: skip
def json_arrpop(call: Call, args: list[bytes]) -> Reply:
    at_most(args, 4, "json.arrpop")
    path = args[2] if len(args) > 2 else ROOT
    index = index_from(args[3]) if len(args) > 3 else -1
    document = existing(call, args[1])
    text = document.text()
    picks: list[Span | None] = []
    for array, _ in _arrays(text, path):
        length = count(text, array) if text[array] == _OPEN else 0
        if length:
            start = element(text, array, min(max(index, -length), length - 1) % length)
            picks.append((start, end_of(text, start)))
        else:
            picks.append(None)
    taken = [span for span in picks if span]
    check_reply(sum([end - start for start, end in taken]))
    replies: list[Reply] = [span and text[span[0] : span[1]] for span in picks]
    save(call, args[1], document, edits.edited(text, edits.removals(text, taken)), b"json.arrpop")
    return shaped_changes(call, path, replies)


@command(
    "json.arrtrim", "key path start stop", 5, EDITS, Keys(DELETE),
    about="Keep only a range of the arrays at a path.",
)  # fmt: skip
def json_arrtrim(call: Call, args: list[bytes]) -> Reply:
    path, first, last = args[2], index_from(args[3]), index_from(args[4])
    document = existing(call, args[1])
    text = document.text()
    splices, lengths = list[edits.Splice](), list[Reply]()
    ranges = set[range]()
    for start, end in _arrays(text, path):
        if text[start] != _OPEN:
            lengths.append(None)
            continue
        elements = children(text, start)
        kept = _kept(call, first, last, len(elements))
        ranges.add(kept)
        if kept:
            head, tail = elements[kept[0]][0], elements[kept[-1]][1]
            splices += [(start + 1, head, b""), (tail, end - 1, b"")]
        else:
            splices.append((start + 1, end - 1, b""))
        lengths.append(len(kept))
    text = edits.edited(text, splices)
    save(call, args[1], document, text, b"json.arrtrim")
    if min(first, last) < 0 and len(ranges) == 1:
        kept = ranges.pop()
        first, last = (kept[0], kept[-1]) if kept else (1, 0)
        call.record([*args[:3], b"%d" % first, b"%d" % last])
    elif min(first, last) < 0 and ranges:
        record_document(call, args[1], text)
    return shaped_changes(call, path, lengths)


@command(
    "json.arrindex", "key path json [start [stop]]", -4, READS, Keys(READ),
    about="Find a value in the arrays at a path.",
)  # fmt: skip
def json_arrindex(call: Call, args: list[bytes]) -> Reply:
    at_most(args, 6, "json.arrindex")
    path = args[2]
    first = index_from(args[4]) if len(args) > 4 else 0
    stop = index_from(args[5]) if len(args) > 5 else 0
    text = existing(call, args[1]).text()
    spans = to_read(text, path)
    check_kind(text, spans, path, b"[", errors.NOT_ARRAY)
    value = value_from(call, args[3])[0]
    # Only values that start alike can be equal, so most need not be taken apart.
    starts = NUMBER_STARTS if value[0] in NUMBER_STARTS else value[:1]
    by_type = is_redis(call)
    wanted = equality_key(value, (0, len(value)), by_type)
    indexes = list[Reply]()
    for array, _ in spans:
        if text[array] != _OPEN:
            indexes.append(None)
            continue
        elements = children(text, array)
        for index in _searched(call, first, stop, len(elements)):
            span = elements[index]
            if text[span[0]] in starts and equality_key(text, span, by_type) == wanted:
                indexes.append(index)
                break
        else:
            indexes.append(-1)
    return shaped(path, indexes)


def _kept(call: Call, first: int, last: int, length: int) -> range:
    if is_redis(call):
        first, last = (max(index + length, 0) if index < 0 else index for index in (first, last))
    return range(max(first, 0), min(last + 1, length))


def _searched(call: Call, first: int, stop: int, length: int) -> range:
    if is_redis(call):
        return range(length)[min(first, length - 1) : stop or None]
    return range(max(first, 0), length if stop in (0, -1) else min(stop, length))


def _arrays(text: bytes, path: bytes) -> list[Span]:
    """With whatever else the path finds."""
    spans = to_change(text, path)
    check_kind(text, spans, path, b"[", errors.NOT_ARRAY)
    return spans


def _insert(
    call: Call, key: bytes, path: bytes, index: int | None, jsons: list[bytes], event: bytes
) -> Reply:
    """With no index, at the end."""
    document = existing(call, key)
    old = document.text()
    spans = _arrays(old, path)
    values = [value_from(call, json) for json in jsons]
    items = b",".join([value for value, _ in values])
    edits.check_size(len(spans) * len(items))
    splices, lengths = [], list[Reply]()
    for start, end in spans:
        if old[start] != _OPEN:
            lengths.append(None)
            continue
        length = count(old, start)
        if index is None or index == length or (length == 0 and index < 0):
            splices.append(edits.addition((start, end), items))
        elif -length <= index < length:
            before = element(old, start, index % length)
            splices.append((before, before, items + b","))
        else:
            raise CommandError(errors.OUT_OF_BOUNDS)
        lengths.append(length + len(values))
    text = edits.edited(old, splices)
    depth = max([depth for _, depth in values])
    check_depth(call, text, path, depth + 1 if depth else 0)
    check_growth(call, len(old), text)
    save(call, key, document, text, event)
    return shaped_changes(call, path, lengths)
