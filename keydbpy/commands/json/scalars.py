"""Commands on the numbers, strings and booleans in a document."""

from typing import Any

from keydbpy.commands.json.access import (
    EDITS,
    GROWS,
    READS,
    ROOT,
    at_most,
    check_growth,
    check_kind,
    existing,
    last_path,
    save,
    shaped,
    to_measure,
    value_from,
)
from keydbpy.commands.json.dialect import is_redis, is_redis_resp3
from keydbpy.datatypes.json import edits, errors
from keydbpy.datatypes.json.compactor import compact
from keydbpy.datatypes.json.numbers import NUMBER_STARTS, number_of, product_of, sum_of
from keydbpy.datatypes.json.scanner import spliced
from keydbpy.datatypes.json.selection import is_jsonpath, plainly, to_change, to_read
from keydbpy.datatypes.json.strings import unquote
from keydbpy.datatypes.json.values import array_of
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import INSERT, INSPECT, READ_UPDATE, Keys
from keydbpy.protocol.numbers import try_integer
from keydbpy.protocol.replies import CommandError, Reply


@command(
    "json.numincrby", "key path number", 4, EDITS, Keys(READ_UPDATE),
    about="Add to the numbers at a path.",
)  # fmt: skip
def json_numincrby(call: Call, args: list[bytes]) -> Reply:
    return _calculate(call, args, True, b"json.numincrby")


@command(
    "json.nummultby", "key path number", 4, EDITS, Keys(READ_UPDATE),
    about="Multiply the numbers at a path.",
)  # fmt: skip
def json_nummultby(call: Call, args: list[bytes]) -> Reply:
    return _calculate(call, args, False, b"json.nummultby")


@command(
    "json.toggle", "key [path]", -2, GROWS, Keys(READ_UPDATE),
    about="Negate the booleans at a path.",
)  # fmt: skip
def json_toggle(call: Call, args: list[bytes]) -> Reply:
    path = last_path(args, 2, "json.toggle")
    document = existing(call, args[1])
    old = document.text()
    spans = list(dict.fromkeys(to_read(old, path)))
    check_kind(old, spans, path, b"tf", errors.NOT_BOOLEAN)
    splices = [
        (start, end, b"true" if old[start] in b"f" else b"false")
        for start, end in spans
        if old[start] in b"tf"
    ]
    text = edits.edited(old, splices)
    edits.check_size(len(text))
    save(call, args[1], document, text, b"json.toggle")
    if not is_jsonpath(path):
        return splices[-1 if is_redis(call) else 0][2]
    return [int(old[start] in b"f") if old[start] in b"tf" else None for start, _ in spans]


@command(
    "json.strlen", "key [path]", -2, READS, Keys(INSPECT),
    about="Count the bytes of the strings at a path.",
)  # fmt: skip
def json_strlen(call: Call, args: list[bytes]) -> Reply:
    path = last_path(args, 2, "json.strlen")
    document = to_measure(call, args[1], path)
    if document is None:
        return None
    text = document.text()
    spans = to_read(text, path)
    check_kind(text, spans, path, b'"', errors.NOT_STRING)
    return shaped(
        path,
        [len(unquote(text[start:end])) if text[start] in b'"' else None for start, end in spans],
    )


@command(
    "json.strappend", "key [path] json", -3, GROWS, Keys(INSERT),
    about="Append to the strings at a path.",
)  # fmt: skip
def json_strappend(call: Call, args: list[bytes]) -> Reply:
    at_most(args, 4, "json.strappend")
    path = args[2] if len(args) == 4 else ROOT
    document = existing(call, args[1])
    old = document.text()
    spans = to_change(old, path)
    check_kind(old, spans, path, b'"', errors.NOT_STRING)
    string = value_from(call, args[-1])[0]
    if not string.startswith(b'"'):
        raise CommandError(errors.ARGUMENT_NOT_STRING)
    tail, added = string[1:-1], len(unquote(string))
    splices, lengths = [], list[Reply]()
    for start, end in spans:
        if old[start] in b'"':
            splices.append((end - 1, end - 1, tail))
            lengths.append(len(unquote(old[start:end])) + added)
        else:
            lengths.append(None)
    text = edits.edited(old, splices)
    check_growth(call, len(old), text)
    save(call, args[1], document, text, b"json.strappend")
    return shaped(path, lengths if is_jsonpath(path) else lengths[::-1])


def _calculate(call: Call, args: list[bytes], adds: bool, event: bytes) -> Reply:
    """The older syntax gets the last result."""
    path, operand = args[2], _operand(args[3])
    document = existing(call, args[1])
    old = document.text()
    span = plainly(old, path)
    if span is not None and old[span[0]] in NUMBER_STARTS:
        result = _result(old[span[0] : span[1]], operand, adds)
        text = spliced(old, span[0], span[1], result)
        if is_redis_resp3(call):
            reply: Reply = [number_of(result)]
        else:
            reply = b"".join((b"[", result, b"]")) if is_jsonpath(path) else result
    else:
        spans = to_change(old, path)
        check_kind(old, spans, path, NUMBER_STARTS, errors.NOT_NUMBER)
        splices, results = [], []
        for start, end in spans:
            if old[start] in NUMBER_STARTS:
                results.append(_result(old[start:end], operand, adds))
                splices.append((start, end, results[-1]))
            else:
                results.append(b"null")
        text = edits.edited(old, splices)
        if is_redis_resp3(call):
            reply = [None if each == b"null" else number_of(each) for each in results]
        else:
            reply = array_of(results) if is_jsonpath(path) else splices[-1][2]
    edits.check_size(len(text))
    save(call, args[1], document, text, event)
    return reply


def _result(number: bytes, operand: Any, adds: bool) -> bytes:
    return sum_of(number, operand) if adds else product_of(number, operand)


def _operand(json: bytes) -> Any:
    whole = try_integer(json)
    if whole is not None:
        return whole
    try:
        text = compact(json, 0)[0]
    except CommandError:
        text = b"null"
    if text[0] not in NUMBER_STARTS:
        raise CommandError(errors.ARGUMENT_NOT_NUMBER)
    return number_of(text)
