"""Commands that set and merge values of any type."""

from typing import Final

from keydbpy.commands.json.access import (
    at_most,
    check_depth,
    check_growth,
    document_at,
    existing,
    save,
    value_from,
)
from keydbpy.commands.json.dialect import is_redis, record_deadline
from keydbpy.datatypes.json import edits, errors
from keydbpy.datatypes.json.document import Document
from keydbpy.datatypes.json.scanner import spliced
from keydbpy.datatypes.json.selection import Places, is_root, plainly, to_set
from keydbpy.datatypes.json.values import merged
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.events import GENERIC
from keydbpy.engine.keyspec import UPDATE, Keys
from keydbpy.protocol.replies import OK, CommandError, Reply

_SETS: Final = "write denyoom @json"
# What RedisJSON takes for finding no place.
_NO_PARENT: Final = (errors.NO_PATH, errors.NO_PLACE_FOR_MEMBER)


@command(
    "json.set", "key path json [NX | XX]", -4, _SETS, Keys(UPDATE),
    about="Set the values at a path, or add a member.",
)  # fmt: skip
def json_set(call: Call, args: list[bytes]) -> Reply:
    condition = b""
    if len(args) > 4:
        at_most(args, 5, "json.set")
        condition = args[4].upper()
        if condition not in (b"NX", b"XX"):
            raise CommandError(errors.BAD_COMMAND)
    key, path = args[1], args[2]
    document = document_at(call, key)
    if is_root(path):
        if condition == (b"XX" if document is None else b"NX"):
            return None
        if _put(call, key, document, _whole(call, args[3]), b"json.set"):
            call.record([b"JSON.SET", key, path, args[3]])
            record_deadline(call, key)
        return OK
    if document is None:
        raise CommandError(errors.NEW_KEY_NEEDS_ROOT)
    try:
        text = _with_value(call, document.text(), path, args[3], condition)
    except CommandError as error:
        if is_redis(call) and error.args[0] in _NO_PARENT:
            return None
        raise
    if text is None:
        return None
    save(call, key, document, text, b"json.set")
    return OK


@command(
    "json.mset", "key path json [key path json ...]", -4, _SETS, Keys(UPDATE, 1, -3, 3),
    about="Set values in several documents at once.",
)  # fmt: skip
def json_mset(call: Call, args: list[bytes]) -> Reply:
    if len(args) % 3 != 1:
        raise CommandError(wrong_arity("json.mset"))
    triples = [args[position : position + 3] for position in range(1, len(args), 3)]
    first_texts = _rehearse(call, triples)
    for key, path, json in triples:
        text = first_texts.pop(key, None) or _unless_spoiled(call, _text_at(call, key), path, json)
        if text is None:
            continue
        had_deadline = False
        if is_root(path):
            had_deadline = _put(call, key, document_at(call, key), text, b"json.mset")
        else:
            save(call, key, existing(call, key), text, b"json.mset")
        call.record([b"JSON.SET", key, path, json])
        if had_deadline:
            record_deadline(call, key)
    return OK


@command(
    "json.merge", "key path json", 4, _SETS, Keys(UPDATE),
    about="Apply a merge patch (RFC 7396) to the values at a path.",
)  # fmt: skip
def json_merge(call: Call, args: list[bytes]) -> Reply:
    key, path = args[1], args[2]
    document = document_at(call, key)
    if document is None:
        if not is_root(path):
            raise CommandError(errors.NEW_KEY_NEEDS_ROOT)
        _put(call, key, None, _whole(call, args[3]), b"json.merge")
        return OK
    old = document.text()
    places = to_set(old, path)
    patch, depth = value_from(call, args[3])
    if not (places.existing or places.lacking):
        return None
    edits.check_size(len(places.existing) * len(patch))
    targets = edits.outermost([(start, end, b"") for start, end in places.existing])
    whole = (0, len(patch))
    splices = [(start, end, merged(old, (start, end), patch, whole)) for start, end, _ in targets]
    text = edits.edited(old, splices + _additions(places, patch))
    check_depth(call, text, path, depth)
    check_growth(call, len(old), text)
    save(call, key, document, text, b"json.merge")
    return OK


def _whole(call: Call, json: bytes) -> bytes:
    text = value_from(call, json)[0]
    check_growth(call, 0, text)
    return text


def _put(call: Call, key: bytes, document: Document | None, text: bytes, event: bytes) -> bool:
    """Whether the key had a deadline, which valkey-json ends and RedisJSON keeps."""
    had_deadline = document is not None and call.deadline(key) != NO_DEADLINE
    if document is None:
        call.put(key, Document(text))
    else:
        document.store(text)
    if had_deadline and not is_redis(call):
        call.clear_deadline(key)
    call.changed(key, GENERIC, event)
    return had_deadline


def _with_value(call: Call, old: bytes, path: bytes, json: bytes, condition: bytes) -> bytes | None:
    """The next text. None if NX or XX forbids it."""
    span = plainly(old, path)
    if span is not None:
        if condition == b"NX":
            return None
        value, depth = value_from(call, json)
        text = spliced(old, span[0], span[1], value)
    else:
        places = to_set(old, path)
        if (condition == b"NX" and places.existing) or (condition == b"XX" and places.lacking):
            return None
        value, depth = value_from(call, json)
        splices = edits.replacements(old, places.existing, value) + _additions(places, value)
        text = edits.edited(old, splices)
    check_depth(call, text, path, depth)
    check_growth(call, len(old), text)
    return text


def _additions(places: Places, value: bytes) -> list[edits.Splice]:
    edits.check_size(len(places.lacking) * (len(places.name) + len(value)))
    return [edits.addition(span, places.name + b":" + value) for span in places.lacking]


def _rehearse(call: Call, triples: list[list[bytes]]) -> dict[bytes, bytes]:
    """Each key's text after its first write.

    All writes must hold for the documents as they are, and together stay within the limits.
    """
    first_texts: dict[bytes, bytes] = {}
    last_texts: dict[bytes, bytes] = {}
    for key, path, json in triples:
        text = _after_set(call, _text_at(call, key), path, json)
        if key in first_texts:
            last_texts[key] = _unless_spoiled(call, last_texts[key], path, json) or last_texts[key]
        else:
            first_texts[key] = last_texts[key] = text
    return first_texts


def _text_at(call: Call, key: bytes) -> bytes | None:
    document = document_at(call, key)
    return None if document is None else document.text()


def _unless_spoiled(call: Call, old: bytes | None, path: bytes, json: bytes) -> bytes | None:
    """A write of `JSON.MSET` is left out if an earlier one has taken its place away."""
    try:
        return _after_set(call, old, path, json)
    except CommandError as error:
        if error.args[0].startswith("LIMIT"):
            raise
        return None


def _after_set(call: Call, old: bytes | None, path: bytes, json: bytes) -> bytes:
    if is_root(path):
        return _whole(call, json)
    if old is None:
        raise CommandError(errors.BAD_COMMAND)
    text = _with_value(call, old, path, json, b"")
    assert text is not None
    return text
