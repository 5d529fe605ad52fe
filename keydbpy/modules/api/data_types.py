"""Declaring a data type, and the keys that hold its values."""

from collections.abc import Iterator
from ctypes import addressof, c_uint64, memmove, sizeof
from functools import partial
from typing import Final

from keydbpy.engine.command import DECLARED
from keydbpy.log import log
from keydbpy.modules.api.awaited_keys import signal_ready
from keydbpy.modules.api.keys import Key
from keydbpy.modules.binding import OK, Int, Word, WordOut, api
from keydbpy.modules.context import Context
from keydbpy.modules.faults import FaultError, RefusedError
from keydbpy.modules.running import serialize
from keydbpy.modules.values import Body, Methods, ModuleType, ModuleValue
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb import module_values
from keydbpy.persistence.rdb.data_type import DataType
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.module_values import AuxData, Field
from keydbpy.persistence.rdb.registry import BY_CLASS
from keydbpy.protocol.replies import to_text

# The first callback that each version of `Methods` lacks.
_ENDS_BEFORE: Final = {1: "aux_load", 2: "free_effort", 3: "size2", 4: "aux_save2"}
_METHODS_VERSION: Final = 5

_names: Final[set[str]] = set()


@api("CreateDataType")
def create_data_type(context: Context, name: bytes, version: Int, address: Word) -> ModuleType:
    module, methods = context.module, _methods_at(address)
    if not module.is_loading or to_text(name) in _names or not methods.version:
        raise RefusedError
    try:
        kind = ModuleType(module, to_text(name), version, methods)
    except ValueError as error:
        raise FaultError(f"was given {name!r}, but {error}") from None
    if methods.unlink or methods.unlink2:
        log.warning("The unlink callback of the type %s is never called here", kind.name)
    _names.add(kind.name)
    _make_storable(kind)
    return kind


@api("GetTypeMethodVersion")
def get_type_method_version() -> int:
    return _METHODS_VERSION


@api("ModuleTypeSetValue")
def set_value(key: Key, kind: ModuleType, pointer: Word) -> None:
    key.require_writing()
    if not (kind.methods.save and kind.methods.load):
        raise FaultError(f"was given a {kind.name}, which has no way to be saved and loaded")
    key.call().put(key.name, ModuleValue(kind, Body(kind, pointer)))
    signal_ready(key.db, key.name)


@api("ModuleTypeReplaceValue")
def replace_value(key: Key, kind: ModuleType, pointer: Word, old: WordOut) -> None:
    value = key.typed(ModuleValue, to_write=True)
    if value is None or value.kind is not kind:
        raise RefusedError
    body = _body_of(value)
    old.put(body.pointer)
    body.pointer = pointer


@api("ModuleTypeGetType")
def get_type(key: Key) -> ModuleType | None:
    value = key.typed(ModuleValue)
    return None if value is None else value.kind


@api("ModuleTypeGetValue")
def get_value(key: Key) -> int:
    value = key.typed(ModuleValue)
    if value is None:
        return 0
    # Some modules change a value that they have opened for reading.
    key.call().table(key.name).before_change(key.name)
    return _body_of(value).pointer


def _body_of(value: ModuleValue) -> Body:
    try:
        return value.body()
    except RdbError as error:
        raise FaultError(f"could not copy a value: {error}") from None


def _methods_at(address: int) -> Methods:
    end = _ENDS_BEFORE.get(c_uint64.from_address(address).value)
    methods = Methods()
    memmove(addressof(methods), address, getattr(Methods, end).offset if end else sizeof(Methods))
    return methods


def _make_storable(kind: ModuleType) -> None:
    BY_CLASS[ModuleValue] = DataType(
        ModuleValue, _save, rdb.MODULE, module_values.load_module_value, ()
    )
    methods = kind.methods
    if methods.load:
        module_values.LOADERS[kind.name] = partial(_load, kind)
    if methods.aux_load:
        module_values.AUX_LOADERS[kind.name] = partial(_load_aux, kind)
    if methods.aux_save or methods.aux_save2:
        module_values.AUX_SAVERS.append(partial(_save_aux, kind))
    # Loading a value may change what a module keeps beside its values.
    for name in ("restore", "restore-asking"):
        serialize(DECLARED[name])


def _save(out: bytearray, value: ModuleValue, rdb_kind: int) -> Iterator[None]:
    return module_values.save_module_value(out, value.kind.id, value.image().fields())


def _load(kind: ModuleType, version: int, fields: list[Field]) -> ModuleValue:
    return ModuleValue(kind, kind.load(version, fields))


def _save_aux(kind: ModuleType, when: int) -> AuxData | None:
    methods = kind.methods
    if not methods.aux_triggers & when:
        return None
    fields = kind.saved_by(methods.aux_save2 or methods.aux_save, when)
    # The newer callback leaves no trace if it saves nothing, so the file loads without the module.
    return AuxData(kind.id, when, fields) if fields or not methods.aux_save2 else None


def _load_aux(kind: ModuleType, version: int, when: int, fields: list[Field]) -> None:
    status, problem = kind.loaded_by(kind.methods.aux_load, fields, version, when)
    if problem or status & 0xFFFF_FFFF != OK:
        reason = problem or "see its lines in the log"
        raise RdbError(f"the module {kind.module.name} refused its own data: {reason}")
