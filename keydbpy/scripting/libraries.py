"""The function libraries of one server."""

import re
from collections.abc import Callable
from typing import Final

from keydbpy.engine.call import Call
from keydbpy.protocol.replies import CommandError, to_text
from keydbpy.scripting.programs import Function
from keydbpy.scripting.source import has_shebang, shebang_words

_BAD_METADATA: Final = "ERR Invalid library metadata"


class Library:
    def __init__(self, name: bytes, code: bytes, functions: list[Function]) -> None:
        self.name: Final = name
        self.code: Final = code
        self.functions: Final = functions


class Libraries:
    """Changed with every lock held, by replacing its dicts, so reading needs no lock."""

    def __init__(
        self,
        register: Callable[[Call, bytes], list[Function]],
        release: Callable[[Function], None],
        on_change: Callable[[], None],
    ) -> None:
        self._register: Final = register
        self._release: Final = release
        self._on_change: Final = on_change
        self.by_name: dict[bytes, Library] = {}
        # By their names in lower case.
        self.functions: dict[bytes, Function] = {}

    def sources(self) -> list[bytes]:
        return [library.code for library in self.by_name.values()]

    def load(self, call: Call, code: bytes, replace: bool = True) -> bytes:
        """Returns the library's name."""
        name = _library_name(code)
        if name in self.by_name and not replace:
            raise CommandError(f"ERR Library '{to_text(name)}' already exists")
        self.add_all(call, [code], replace)
        return name

    def add_all(self, call: Call, codes: list[bytes], replace: bool) -> None:
        """All or nothing, as is `replace_all`."""
        self._install(call, dict(self.by_name), codes, replace)

    def replace_all(self, call: Call, codes: list[bytes]) -> None:
        self._install(call, {}, codes, replace=False)

    def delete(self, name: bytes) -> None:
        if name not in self.by_name:
            raise CommandError("ERR Library not found")
        self._switch_to({other: kept for other, kept in self.by_name.items() if other != name})

    def clear(self) -> None:
        self._switch_to({})

    def _install(
        self, call: Call, wanted: dict[bytes, Library], codes: list[bytes], replace: bool
    ) -> None:
        registered: list[Function] = []
        try:
            for code in codes:
                name = _library_name(code)
                if name in wanted and not replace:
                    raise CommandError(f"ERR Library {to_text(name)} already exists")
                functions = self._register(call, code)
                if not functions:
                    raise CommandError("ERR No functions registered")
                registered += functions
                wanted.pop(name, None)
                wanted[name] = Library(name, code, functions)
            self._switch_to(wanted)
        finally:
            self._release_unused(registered)

    def _switch_to(self, libraries: dict[bytes, Library]) -> None:
        functions: dict[bytes, Function] = {}
        for library in libraries.values():
            for function in library.functions:
                if functions.setdefault(function.name.lower(), function) is not function:
                    raise CommandError(f"ERR Function {to_text(function.name)} already exists")
        former = list(self.functions.values())
        self.by_name = libraries
        self.functions = functions
        self._release_unused(former)
        self._on_change()

    def _release_unused(self, candidates: list[Function]) -> None:
        for function in candidates:
            if self.functions.get(function.name.lower()) is not function:
                self._release(function)


def _library_name(code: bytes) -> bytes:
    if not has_shebang(code):
        raise CommandError("ERR Missing library metadata")
    engine, *options = shebang_words(code, _BAD_METADATA, _BAD_METADATA)
    name = None
    for option in options:
        if option[:5].lower() != b"name=":
            raise CommandError(f"ERR Invalid metadata value given: {to_text(option)}")
        if name is not None:
            raise CommandError("ERR Invalid metadata value, name argument was given multiple times")
        name = option[5:]
    if name is None:
        raise CommandError("ERR Library name was not given")
    if not re.fullmatch(rb"\w+", name):
        raise CommandError(
            "ERR Library names can only contain letters, numbers, or underscores(_) and must be "
            "at least one character long"
        )
    if engine.lower() != b"#!lua":
        raise CommandError(f"ERR Engine '{to_text(engine[2:])}' not found")
    return name
