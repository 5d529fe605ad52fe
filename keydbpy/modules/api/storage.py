"""The fields that a type's callbacks save, load and digest."""

from ctypes import memmove
from typing import Any, Final

from keydbpy.modules import native
from keydbpy.modules.binding import Buffer, Float, Int, String, Word, WordOut, api
from keydbpy.modules.context import Context, made_in
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Text
from keydbpy.modules.values import Digest, ModuleType, Stream
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.module_values import FieldKind, read_fields, write_fields
from keydbpy.persistence.rdb.source import Source

_HANDLES_IO_ERRORS: Final = 1 << 0


@api("SaveUnsigned", "SaveSigned")
def save_integer(stream: Stream, number: Word) -> None:
    """Redis saves both as unsigned."""
    stream.fields.append((FieldKind.UNSIGNED, number))


@api("SaveDouble")
def save_double(stream: Stream, number: float) -> None:
    stream.fields.append((FieldKind.DOUBLE, number))


@api("SaveFloat")
def save_float(stream: Stream, number: Float) -> None:
    stream.fields.append((FieldKind.FLOAT, number))


@api("SaveLongDouble")
def save_long_double(stream: Stream, address: Word) -> None:
    save_string(stream, native.long_double_text(b"%La", address))


@api("SaveString")
def save_string(stream: Stream, data: String) -> None:
    stream.fields.append((FieldKind.STRING, data))


@api("SaveStringBuffer")
def save_string_buffer(stream: Stream, data: Buffer) -> None:
    save_string(stream, data)


@api("LoadUnsigned", "LoadSigned")
def load_integer(stream: Stream) -> int:
    return int(_next(stream, FieldKind.UNSIGNED, 0))


@api("LoadDouble")
def load_double(stream: Stream) -> float:
    return float(_next(stream, FieldKind.DOUBLE, 0))


@api("LoadFloat")
def load_float(stream: Stream) -> Float:
    return float(_next(stream, FieldKind.FLOAT, 0))


@api("LoadLongDouble")
def load_long_double(stream: Stream, address: Word) -> None:
    stream.has_failed |= not native.parse_long_double(_next_string(stream), address)


@api("LoadString")
def load_string(stream: Stream) -> Text:
    return Text(_next_string(stream))


@api("LoadStringBuffer")
def load_string_buffer(stream: Stream, length: WordOut) -> int:
    data = _next_string(stream)
    address = native.allocate(len(data))
    memmove(address, data, len(data))
    length.put(len(data))
    return address


@api("IsIOError")
def is_io_error(stream: Stream) -> bool:
    return stream.has_failed


@api("GetContextFromIO")
def get_context_from_io(stream: Stream) -> Context:
    return stream.context


@api("SaveDataTypeToString")
def save_to_string(context: Context | None, pointer: Word, kind: ModuleType) -> Text:
    out = bytearray()
    for _ in write_fields(out, kind.saved_by(kind.methods.save, pointer)):
        pass
    # Redis puts no end mark there.
    return made_in(context, Text(bytes(out[:-1])))


@api("LoadDataTypeFromStringEncver")
def load_from_string_of_version(data: String, kind: ModuleType, version: Int) -> int:
    try:
        body = kind.load(version, read_fields(Source(data + b"\0")))
    except RdbError:
        raise RefusedError from None
    pointer, body.pointer = body.pointer, 0
    return pointer


@api("LoadDataTypeFromString")
def load_from_string(data: String, kind: ModuleType) -> int:
    return load_from_string_of_version(data, kind, 0)


@api("DigestAddStringBuffer")
def digest_add_string_buffer(digest: Digest, data: Buffer) -> None:
    digest.sequences[-1].append(data)


@api("DigestAddLongLong")
def digest_add_long_long(digest: Digest, number: int) -> None:
    digest.sequences[-1].append(b"%d" % number)


@api("DigestEndSequence")
def digest_end_sequence(digest: Digest) -> None:
    digest.sequences.append([])


def _next(stream: Stream, kind: FieldKind, after_failure: object) -> Any:
    stream.has_failed |= not stream.fields or stream.fields[0][0] != kind
    return after_failure if stream.has_failed else stream.fields.popleft()[1]


def _next_string(stream: Stream) -> bytes:
    data: bytes = _next(stream, FieldKind.STRING, b"")
    # A module that has not promised to look for errors would crash on a NULL.
    if stream.has_failed and stream.context.module.options & _HANDLES_IO_ERRORS:
        raise RefusedError
    return data
