"""Writes RDB's lengths, strings and numbers."""

from struct import pack

from keydbpy.persistence.rdb.format import AUX


def write_length(out: bytearray, length: int) -> None:
    if length < 1 << 6:
        out.append(length)
    elif length < 1 << 14:
        out.append(0x40 | length >> 8)
        out.append(length & 0xFF)
    elif length >> 32 == 0:
        out.append(0x80)
        out.extend(pack(">I", length))
    else:
        out.append(0x81)
        out.extend(pack(">Q", length))


def write_string(out: bytearray, data: bytes) -> None:
    write_length(out, len(data))
    out.extend(data)


def write_time(out: bytearray, unix_ms: int) -> None:
    out.extend(unix_ms.to_bytes(8, "little", signed=True))


def write_aux(out: bytearray, name: bytes, value: bytes) -> None:
    out.extend(aux_prefix(name))
    write_string(out, value)


def aux_prefix(name: bytes) -> bytes:
    """How an aux field starts. No server compresses a name of up to 20 bytes."""
    out = bytearray()
    out.append(AUX)
    write_string(out, name)
    return bytes(out)
