"""Builds RDB bytes without the server's own writer."""

import struct

from keydbpy.persistence.rdb.format import crc64


def string(data):
    size = len(data)
    return (bytes([size]) if size < 64 else struct.pack(">BI", 0x80, size)) + data


def strings(*items):
    return bytes([len(items)]) + b"".join(map(string, items))


def entry(kind, key, body):
    return bytes([kind]) + string(key) + body


def aux(name, value):
    return b"\xfa" + string(name) + string(value)


def member_deadline(member, when):
    return aux(b"keydb-subexpire-key", member) + aux(b"keydb-subexpire-when", b"%d" % when)


def keydb_job(script, start, delay, keys=(), args=()):
    return string(script) + struct.pack("<qq", start, delay) + strings(*keys) + strings(*args)


def ziplist(*entries):
    """Each entry is already encoded."""
    body, previous = b"", 0
    for encoded in entries:
        link = bytes([previous]) if previous < 254 else struct.pack("<BI", 254, previous)
        previous = len(link + encoded)
        body += link + encoded
    header = struct.pack("<IIH", 11 + len(body), 10 + len(body) - previous, len(entries))
    return string(header + body + b"\xff")


def rdb(*parts, header=b"REDIS0009"):
    body = header + b"".join(parts) + b"\xff"
    return body + struct.pack("<Q", crc64(body))


def payload(body, version=9):
    body += struct.pack("<H", version)
    return body + struct.pack("<Q", crc64(body))
