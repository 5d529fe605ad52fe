"""How JSON commands get at documents and their own arguments, within the limits."""

from typing import Final

from keydbpy.commands.json.dialect import is_redis
from keydbpy.config.settings.json import JSON_MAX_DOCUMENT_SIZE, JSON_MAX_PATH_LIMIT
from keydbpy.datatypes.json import errors
from keydbpy.datatypes.json.compactor import compact
from keydbpy.datatypes.json.document import OVERHEAD, Document
from keydbpy.datatypes.json.limits import MAX_DEPTH, MAX_TEXT
from keydbpy.datatypes.json.scanner import Span
from keydbpy.datatypes.json.selection import is_jsonpath
from keydbpy.datatypes.json.values import parse
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.events import GENERIC
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import CommandError, Reply

READS: Final = "readonly fast @json"
EDITS: Final = "write fast @json"
GROWS: Final = "write denyoom fast @json"
ROOT: Final = b"."


def document_at(call: Call, key: bytes) -> Document | None:
    value = call.get(key)
    if value is None or isinstance(value, Document):
        return value
    raise CommandError(errors.NOT_DOCUMENT)


def existing(call: Call, key: bytes) -> Document:
    document = document_at(call, key)
    if document is None:
        raise CommandError(errors.NO_KEY)
    return document


def to_measure(call: Call, key: bytes, path: bytes) -> Document | None:
    """To RedisJSON, a JSONPath needs a key."""
    if is_jsonpath(path) and is_redis(call):
        return existing(call, key)
    return document_at(call, key)


def save(call: Call, key: bytes, document: Document, text: bytes, event: bytes) -> None:
    document.store(text)
    call.changed(key, GENERIC, event)


def at_most(args: list[bytes], count: int, name: str) -> None:
    if len(args) > count:
        raise CommandError(wrong_arity(name))


def last_path(args: list[bytes], position: int, name: str) -> bytes:
    """A path that may be left out, and that nothing follows."""
    at_most(args, position + 1, name)
    return args[position] if len(args) > position else ROOT


def index_from(text: bytes) -> int:
    return integer(text, errors.ARGUMENT_NOT_INTEGER)


def value_from(call: Call, text: bytes) -> tuple[bytes, int]:
    """Its compact text and its depth."""
    return parse(text, _max_depth(call))


def check_growth(call: Call, before: int, text: bytes) -> None:
    """Given the old text's size and the new text. A document that is too large may shrink."""
    if len(text) > before:
        # What a primary has accepted must be applied, whatever the settings are here.
        limit = 0 if call.client.replaying else call.config[JSON_MAX_DOCUMENT_SIZE]
        if len(text) > MAX_TEXT or 0 < limit < OVERHEAD + len(text):
            raise CommandError(errors.TOO_LARGE)


def check_depth(call: Call, text: bytes, path: bytes, added_depth: int) -> None:
    """Of new text, in which something that deep was put at the path."""
    # But for descents, each level takes a byte of the path, so the text is seldom read.
    if added_depth and (len(path) + added_depth > _max_depth(call) or b".." in path):
        compact(text, _max_depth(call))


def check_kind(text: bytes, spans: list[Span], path: bytes, starts: bytes, error: str) -> None:
    """The older syntax must find a value that starts with one of these bytes."""
    if not is_jsonpath(path):
        for start, _ in spans:
            if text[start] in starts:
                return
        raise CommandError(error if spans else errors.NO_PATH)


def check_reply(size: int) -> None:
    """A path can return a document many times over."""
    if size > MAX_TEXT:
        raise CommandError(errors.REPLY_TOO_LARGE)


def shaped(path: bytes, results: list[Reply]) -> Reply:
    """A result for each value that a JSONPath found. The older syntax gets the first real one."""
    if is_jsonpath(path):
        return results
    for result in results:
        if result is not None:
            return result
    return None


def shaped_changes(call: Call, path: bytes, results: list[Reply]) -> Reply:
    """`shaped`, for a write. RedisJSON gives the older syntax the last result."""
    return shaped(path, results[::-1] if not is_jsonpath(path) and is_redis(call) else results)


def _max_depth(call: Call) -> int:
    return MAX_DEPTH if call.client.replaying else call.config[JSON_MAX_PATH_LIMIT]
