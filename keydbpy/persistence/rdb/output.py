"""Writes RDB's lengths, strings and numbers."""

from librt.strings import BytesWriter

from keydbpy.persistence.rdb.format import AUX


def write_length(out: BytesWriter, length: int) -> None:
    if length < 1 << 6:
        out.append(length)
    elif length < 1 << 14:
        out.append(0x40 | length >> 8)
        out.append(length & 0xFF)
    elif length < 1 << 32:
        out.append(0x80)
        out.write(length.to_bytes(4, "big"))
    else:
        out.append(0x81)
        out.write(length.to_bytes(8, "big"))


def write_string(out: BytesWriter, data: bytes) -> None:
    write_length(out, len(data))
    out.write(data)


def write_time(out: BytesWriter, unix_ms: int) -> None:
    out.write(unix_ms.to_bytes(8, "little", signed=True))


def write_aux(out: BytesWriter, name: bytes, value: bytes) -> None:
    out.write(aux_prefix(name))
    write_string(out, value)


def aux_prefix(name: bytes) -> bytes:
    """How an aux field starts. No server compresses a name of up to 20 bytes."""
    out = BytesWriter()
    out.append(AUX)
    write_string(out, name)
    return out.getvalue()
