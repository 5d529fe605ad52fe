"""Turns replies and commands into RESP."""

from typing import Any, Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from keydbpy.protocol.numbers import format_double, format_integer
from keydbpy.protocol.replies import (
    BigNumber,
    ByVersion,
    Decimal,
    Encoded,
    ErrorReply,
    MapReply,
    NullArray,
    Pairs,
    Push,
    Reply,
    SetReply,
    Several,
    Status,
    Verbatim,
    to_bytes,
)

_ARRAY: Final = ord("*")
_BULK: Final = ord("$")
_INTEGER: Final = ord(":")
_MAP: Final = ord("%")
_SET: Final = ord("~")
_PUSH: Final = ord(">")
_VERBATIM: Final = ord("=")
_SMALL: Final = 1_000_000_000


def write_reply(out: BytesWriter, reply: Reply, version: int) -> None:
    """Its depth is bounded by whoever builds a reply from a user's input."""
    if isinstance(reply, bytes):
        _write_bulk(out, reply)
    elif isinstance(reply, Status):
        out.write(reply.encoded)
    elif reply is None:
        out.write(b"$-1\r\n" if version == 2 else b"_\r\n")
    elif isinstance(reply, bool):
        if version == 2:
            out.write(b":1\r\n" if reply else b":0\r\n")
        else:
            out.write(b"#t\r\n" if reply else b"#f\r\n")
    elif isinstance(reply, int):
        if 0 <= reply < _SMALL:
            _write_header(out, _INTEGER, reply)
        else:
            out.write(b":" + format_integer(reply) + b"\r\n")
    elif isinstance(reply, list):
        _write_items(out, _ARRAY, len(reply), reply, version)
    else:
        _write_uncommon(out, reply, version)


def write_command(out: BytesWriter, args: list[bytes]) -> None:
    _write_header(out, _ARRAY, len(args))
    for arg in args:
        _write_bulk(out, arg)


def encode_reply(reply: Reply, version: int) -> bytes:
    out = BytesWriter()
    write_reply(out, reply, version)
    return out.getvalue()


def encode_command(args: list[bytes]) -> bytes:
    out = BytesWriter()
    write_command(out, args)
    return out.getvalue()


def _write_uncommon(out: BytesWriter, reply: Reply, version: int) -> None:
    modern = version == 3
    if isinstance(reply, float):
        _write_double(out, format_double(reply), modern)
    elif isinstance(reply, ErrorReply):
        out.write(b"-" + reply.text + b"\r\n")
    elif isinstance(reply, NullArray):
        out.write(b"_\r\n" if modern else b"*-1\r\n")
    elif isinstance(reply, MapReply):
        _write_map(out, reply.items, version)
    elif isinstance(reply, SetReply):
        _write_items(out, _SET if modern else _ARRAY, len(reply.items), reply.items, version)
    elif isinstance(reply, Pairs):
        _write_pairs(out, reply.items, version)
    elif isinstance(reply, Push):
        _write_items(out, _PUSH if modern else _ARRAY, len(reply.items), reply.items, version)
    elif isinstance(reply, str):
        _write_bulk(out, to_bytes(reply))
    elif isinstance(reply, dict):
        _write_map(out, [item for pair in reply.items() for item in pair], version)
    elif isinstance(reply, Several):
        for item in reply.items:
            write_reply(out, item, version)
    elif isinstance(reply, ByVersion):
        write_reply(out, reply.resp3 if modern else reply.resp2, version)
    elif isinstance(reply, Decimal):
        _write_double(out, reply.digits, modern)
    elif isinstance(reply, Encoded):
        out.write(reply.data)
    elif isinstance(reply, Verbatim):
        if modern:
            _write_header(out, _VERBATIM, len(reply.kind) + 1 + len(reply.text))
            out.write(reply.kind + b":" + reply.text + b"\r\n")
        else:
            _write_bulk(out, reply.text)
    elif isinstance(reply, BigNumber):
        if modern:
            out.write(b"(" + reply.digits + b"\r\n")
        else:
            _write_bulk(out, reply.digits)
    else:
        raise TypeError(f"{type(reply).__name__} is not a reply")


def _write_items(out: BytesWriter, kind: i64, count: i64, items: list[Any], version: int) -> None:
    _write_header(out, kind, count)
    for item in items:
        if isinstance(item, bytes):
            _write_bulk(out, item)
        else:
            write_reply(out, item, version)


def _write_map(out: BytesWriter, items: list[Any], version: int) -> None:
    if version == 2:
        _write_items(out, _ARRAY, len(items), items, version)
    else:
        _write_items(out, _MAP, len(items) // 2, items, version)


def _write_pairs(out: BytesWriter, items: list[Any], version: int) -> None:
    if version == 2:
        _write_items(out, _ARRAY, len(items), items, version)
        return
    _write_header(out, _ARRAY, len(items) // 2)
    for position in range(0, len(items), 2):
        out.write(b"*2\r\n")
        write_reply(out, items[position], version)
        write_reply(out, items[position + 1], version)


def _write_double(out: BytesWriter, digits: bytes, modern: bool) -> None:
    if modern:
        out.write(b"," + digits + b"\r\n")
    else:
        _write_bulk(out, digits)


def _write_bulk(out: BytesWriter, data: bytes) -> None:
    _write_header(out, _BULK, len(data))
    out.write(data)
    out.append(13)
    out.append(10)


def _write_header(out: BytesWriter, kind: i64, number: i64) -> None:
    out.append(kind)
    _write_digits(out, number)
    out.append(13)
    out.append(10)


def _write_digits(out: BytesWriter, number: i64) -> None:
    if number >= 10:
        _write_digits(out, number // 10)
    out.append(48 + number % 10)
