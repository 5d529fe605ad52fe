"""Turns replies and commands into RESP."""

from typing import Any, Final

from keydbpy.protocol.numbers import format_double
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
from keydbpy.protocol.wire import Buffer

_ARRAY: Final = ord("*")
_INTEGER: Final = ord(":")
_MAP: Final = ord("%")
_SET: Final = ord("~")
_PUSH: Final = ord(">")
_VERBATIM: Final = ord("=")


def write_reply(out: Buffer, reply: Reply, version: int) -> None:
    """Its depth is bounded by whoever builds a reply from a user's input."""
    if isinstance(reply, bytes):
        out.bulk(reply)
    elif isinstance(reply, Status):
        status = reply
        out.write(status.encoded)
    elif reply is None:
        out.write(b"$-1\r\n" if version == 2 else b"_\r\n")
    elif isinstance(reply, bool):
        if version == 2:
            out.write(b":1\r\n" if reply else b":0\r\n")
        else:
            out.write(b"#t\r\n" if reply else b"#f\r\n")
    elif isinstance(reply, int):
        out.header(_INTEGER, reply)
    elif isinstance(reply, list):
        _write_items(out, _ARRAY, len(reply), reply, version)
    else:
        _write_uncommon(out, reply, version)


def encode_reply(reply: Reply, version: int) -> bytes:
    out = Buffer()
    write_reply(out, reply, version)
    return out.take()


def encode_command(args: list[bytes]) -> bytes:
    out = Buffer()
    out.command(args)
    return out.take()


def encoded_size(args: list[bytes]) -> int:
    """The length of `encode_command(args)`, without the memory for it."""
    lengths = [len(arg) for arg in args]
    return sum([len(b"$%d\r\n" % n) for n in [len(args), *lengths]]) + sum(lengths) + 2 * len(args)


def _write_uncommon(out: Buffer, reply: Reply, version: int) -> None:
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
        out.bulk(to_bytes(reply))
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
            out.header(_VERBATIM, len(reply.kind) + 1 + len(reply.text))
            out.write(reply.kind + b":" + reply.text + b"\r\n")
        else:
            out.bulk(reply.text)
    elif isinstance(reply, BigNumber):
        if modern:
            out.write(b"(" + reply.digits + b"\r\n")
        else:
            out.bulk(reply.digits)
    else:
        raise TypeError(f"{type(reply).__name__} is not a reply")


def _write_items(out: Buffer, kind: int, count: int, items: list[Any], version: int) -> None:
    out.header(kind, count)
    for item in items:
        if isinstance(item, bytes):
            out.bulk(item)
        else:
            write_reply(out, item, version)


def _write_map(out: Buffer, items: list[Any], version: int) -> None:
    if version == 2:
        _write_items(out, _ARRAY, len(items), items, version)
    else:
        _write_items(out, _MAP, len(items) // 2, items, version)


def _write_pairs(out: Buffer, items: list[Any], version: int) -> None:
    if version == 2:
        _write_items(out, _ARRAY, len(items), items, version)
        return
    out.header(_ARRAY, len(items) // 2)
    for position in range(0, len(items), 2):
        out.write(b"*2\r\n")
        write_reply(out, items[position], version)
        write_reply(out, items[position + 1], version)


def _write_double(out: Buffer, digits: bytes, modern: bool) -> None:
    if modern:
        out.write(b"," + digits + b"\r\n")
    else:
        out.bulk(digits)
