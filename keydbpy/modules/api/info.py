"""A module's sections of `INFO`, and its reading of the server's."""

import re
from typing import Any, Final

from keydbpy.modules import native, turns
from keydbpy.modules.binding import IntOut, String, Word, api, invoke
from keydbpy.modules.context import Context, free_in, made_in
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Handle, Text
from keydbpy.modules.host import HOST
from keydbpy.modules.roster import LOADED, Module
from keydbpy.observe.report import report
from keydbpy.protocol.numbers import try_double, try_integer
from keydbpy.protocol.replies import to_text
from keydbpy.runtime.info import Fields, Info

_SEPARATORS: Final = re.compile(r"[#:,=\r\n]")
_OPTIONS: Final = ("handle-io-errors", "no-implicit-signal-modified", "handle-repl-async-load")

_providers: Final[dict[Module, int]] = {}


class Sections(Handle):
    def __init__(self, module: Module, asked: set[str]) -> None:
        super().__init__()
        self.module: Final = module
        self.asked: Final = asked
        self.written: Final[dict[str, dict[str, Any]]] = {}
        # None in a section that was not asked for.
        self.section: dict[str, Any] | None = None
        self.dictionary: dict[str, Any] | None = None

    def add(self, field: bytes, value: object) -> None:
        if self.section is None:
            raise RefusedError
        name = _SEPARATORS.sub("_", to_text(field))
        if self.dictionary is not None:
            self.dictionary[name] = value
        else:
            self.section[f"{self.module.name}_{name}"] = value


class ServerInfo(Handle):
    def __init__(self, text: bytes) -> None:
        super().__init__()
        lines = [line.partition(b":") for line in text.split(b"\r\n")]
        self.fields: Final = {name: value for name, colon, value in lines if colon}


def add_sections(info: Info) -> None:
    info.add("modules", lambda: {"module": [_describe(module) for module in LOADED]})
    info.more_sections = _own_sections


def _describe(module: Module) -> Fields:
    options = "|".join([name for bit, name in enumerate(_OPTIONS) if module.options >> bit & 1])
    unused = {"api": 1, "filters": 0, "usedby": "[]", "using": "[]"}
    return {"name": module.name, "ver": module.version, **unused, "options": f"[{options}]"}


def _own_sections(asked: set[str]) -> dict[str, Fields]:
    written: dict[str, Fields] = {}
    for module, provider in _providers.items():
        name = module.name.lower()
        if asked & {"everything", "modules"} or any(word.startswith(name) for word in asked):
            with turns.turn(), Context(module) as context:
                sections = context.own(Sections(module, asked))
                invoke(provider, sections.number, 0)
            written |= sections.written
    return written


@api("RegisterInfoFunc")
def register_info_func(context: Context, provider: Word) -> None:
    if not context.module.is_loading:
        raise RefusedError
    _providers[context.module] = provider


@api("InfoAddSection")
def add_section(sections: Sections, name: bytes | None) -> None:
    module = sections.module.name
    title = _SEPARATORS.sub("_", f"{module}_{to_text(name)}" if name else module)
    sections.section = sections.dictionary = None
    if not sections.asked & {"everything", "modules", module.lower(), title.lower()}:
        raise RefusedError
    sections.section = sections.written.setdefault(title, {})


@api("InfoBeginDictField")
def begin_dict_field(sections: Sections, name: bytes) -> None:
    dictionary: dict[str, Any] = {}
    sections.dictionary = None
    sections.add(name, dictionary)
    sections.dictionary = dictionary


@api("InfoEndDictField")
def end_dict_field(sections: Sections) -> None:
    sections.dictionary = None


@api("InfoAddFieldString")
def add_string(sections: Sections, field: bytes, value: String) -> None:
    sections.add(field, value)


@api("InfoAddFieldCString")
def add_c_string(sections: Sections, field: bytes, value: bytes) -> None:
    sections.add(field, value)


@api("InfoAddFieldDouble")
def add_double(sections: Sections, field: bytes, value: float) -> None:
    sections.add(field, f"{value:.17g}")


@api("InfoAddFieldLongLong")
def add_long_long(sections: Sections, field: bytes, value: int) -> None:
    sections.add(field, value)


@api("InfoAddFieldULongLong")
def add_unsigned(sections: Sections, field: bytes, value: Word) -> None:
    sections.add(field, value)


@api("GetServerInfo")
def get_server_info(context: Context | None, section: bytes | None) -> ServerInfo:
    asked = to_text(section or b"default").lower()
    return made_in(context, ServerInfo(report(HOST.node.info, {asked})))


@api("FreeServerInfo")
def free_server_info(context: Context | None, info: ServerInfo) -> None:
    free_in(context, info)


@api("ServerInfoGetField")
def get_field(context: Context | None, info: ServerInfo, field: bytes) -> Text | None:
    return made_in(context, Text(info.fields[field])) if field in info.fields else None


@api("ServerInfoGetFieldC")
def get_field_as_c_string(info: ServerInfo, field: bytes) -> int:
    return native.address_of(info.fields[field]) if field in info.fields else 0


@api("ServerInfoGetFieldSigned")
def get_signed(info: ServerInfo, field: bytes, failed: IntOut) -> int:
    number = try_integer(info.fields.get(field, b""))
    failed.put(number is None)
    return number or 0


@api("ServerInfoGetFieldUnsigned")
def get_unsigned(info: ServerInfo, field: bytes, failed: IntOut) -> int:
    text = info.fields.get(field, b"")
    failed.put(not text.isdigit())
    return int(text) if text.isdigit() else 0


@api("ServerInfoGetFieldDouble")
def get_double(info: ServerInfo, field: bytes, failed: IntOut) -> float:
    number = try_double(info.fields.get(field, b""))
    failed.put(number is None)
    return number or 0.0
