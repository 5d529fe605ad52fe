"""Modules' values and other data in RDB: the id of a type, then typed fields, then an end mark."""

import struct
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Final, NamedTuple, TypeAlias

from keydbpy.datatypes.value import Stored
from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.format import MODULE_DATA, STRING, CannotHoldError, RdbError
from keydbpy.persistence.rdb.output import write_length
from keydbpy.persistence.rdb.source import Source
from keydbpy.persistence.rdb.strings import save_string

# An id has six bits for each character of the name, and then ten for the encoding version.
_ALPHABET: Final = ascii_uppercase + ascii_lowercase + digits + "-_"
_NAME_LENGTH: Final = 9
_VERSION_BITS: Final = 10
_END: Final = 0
_FLOAT: Final = struct.Struct("<f")
_DOUBLE: Final = struct.Struct("<d")


class FieldKind(IntEnum):
    """The opcode before a field."""

    SIGNED = 1
    UNSIGNED = 2
    FLOAT = 3
    DOUBLE = 4
    STRING = 5


Field: TypeAlias = tuple[FieldKind, int | float | bytes]
# Given the encoding version and the fields, makes the value or raises `RdbError`.
Loader: TypeAlias = Callable[[int, list[Field]], Stored]

# When a module's data that is in no key is saved.
BEFORE_KEYS: Final = 1
AFTER_KEYS: Final = 2


class AuxData(NamedTuple):
    type_id: int
    when: int
    fields: list[Field]


# These change only at start, before anything is loaded. The first two are by the type's name.
LOADERS: Final[dict[str, Loader]] = {}
# Given the encoding version, `when` and the fields.
AUX_LOADERS: Final[dict[str, Callable[[int, int, list[Field]], None]]] = {}
AUX_SAVERS: Final[list[Callable[[int], AuxData | None]]] = []


def type_id(name: str, version: int) -> int:
    """Raises `ValueError` for a name or an encoding version that an id cannot hold."""
    if len(name) != _NAME_LENGTH or not set(name) <= set(_ALPHABET):
        raise ValueError(f"a type's name must be {_NAME_LENGTH} letters, digits, - or _")
    if not 0 <= version < 1 << _VERSION_BITS:
        raise ValueError(f"an encoding version must be from 0 to {(1 << _VERSION_BITS) - 1}")
    number = 0
    for character in name:
        number = number << 6 | _ALPHABET.index(character)
    return number << _VERSION_BITS | version


def name_and_version(number: int) -> tuple[str, int]:
    packed, version = divmod(number, 1 << _VERSION_BITS)
    places = reversed(range(_NAME_LENGTH))
    return "".join(_ALPHABET[packed >> 6 * place & 63] for place in places), version


def read_fields(source: Source) -> list[Field]:
    """Up to the end mark. Each field takes at least two bytes of the source."""
    fields: list[Field] = []
    while (opcode := source.length()) != _END:
        if opcode > FieldKind.STRING:
            raise RdbError(f"a module's field has the unknown opcode {opcode}")
        kind = FieldKind(opcode)
        fields.append((kind, _read_content(source, kind)))
    return fields


def write_fields(out: bytearray, fields: Iterable[Field]) -> Iterator[None]:
    """With the end mark. Yields between pieces."""
    for kind, content in fields:
        out.append(kind)
        if isinstance(content, bytes):
            yield from save_string(out, content, STRING)
        elif kind == FieldKind.FLOAT:
            out.extend(_FLOAT.pack(content))
        elif kind == FieldKind.DOUBLE:
            out.extend(_DOUBLE.pack(content))
        else:
            write_length(out, int(content) % 2**64)
        yield
    out.append(_END)


def save_module_value(out: bytearray, number: int, fields: Iterable[Field]) -> Iterator[None]:
    """`number` is from `type_id`."""
    write_length(out, number)
    yield from write_fields(out, fields)


def load_module_value(source: Source, kind: int, origin: Origin) -> Stored:
    name, version = name_and_version(source.length())
    loader = LOADERS.get(name)
    if loader is None:
        raise CannotHoldError(f"a module's value of the type {name}, as that module is not loaded")
    return loader(version, read_fields(source))


def saved_aux_data(when: int) -> bytes:
    """Of all modules, as they are now."""
    out = bytearray()
    for data in filter(None, [saver(when) for saver in AUX_SAVERS]):
        out.append(MODULE_DATA)
        for _ in save_module_value(out, data.type_id, [(FieldKind.UNSIGNED, when), *data.fields]):
            pass
    return bytes(out)


def load_aux_data(source: Source) -> None:
    name, version = name_and_version(source.length())
    loader = AUX_LOADERS.get(name)
    if loader is None:
        raise CannotHoldError(f"a module's data of the type {name}, as that module is not loaded")
    fields = read_fields(source)
    if not fields or fields[0][1] not in (BEFORE_KEYS, AFTER_KEYS):
        raise RdbError(f"the data of the type {name} does not say when it was saved")
    loader(version, int(fields[0][1]), fields[1:])


def _read_content(source: Source, kind: FieldKind) -> int | float | bytes:
    if kind == FieldKind.STRING:
        return source.string()
    if kind == FieldKind.DOUBLE:
        return source.double()
    if kind == FieldKind.FLOAT:
        return float(_FLOAT.unpack(source.take(_FLOAT.size))[0])
    number = source.length()
    return number - 2**64 if kind == FieldKind.SIGNED and number >= 2**63 else number
