"""Proves from its source that a script touches only the keys that it is given.

The proof is conservative: what it does not understand is not confined. Every mention of `redis`
must be a field of it, every call must spell out its command, and every key must come from `KEYS`,
which nothing may change or get hold of.
"""

from typing import Final

from keydbpy.engine.catalog import Catalog
from keydbpy.engine.keyspec import Keys
from keydbpy.protocol.replies import CommandError
from keydbpy.scripting.outline import Outline, is_name, is_string
from keydbpy.scripting.source import lua_text

# A proof takes about a millisecond for each 3 KB.
MAX_PROVEN_SOURCE: Final = 32 * 1024

_APIS: Final = (b"redis", b"server", b"keydb")
# These reach the globals without naming them.
_BACK_DOORS: Final = (b"_G", b"loadstring")
# Lua gives these values of their own, in methods, in functions of `...` or out of scope.
_IMPLICIT: Final = (b"self", b"arg", b"_VERSION")
_JOB_NAME: Final = [b".", b"job", b".", b"name"]
_REGISTER: Final = [b".", b"register_function"]
_ENDS_EXPRESSION: Final = frozenset(
    [b"", *b"; break do else elseif end for function if local repeat return until while".split()]
)


def is_confined_script(source: bytes, catalog: Catalog) -> bool:
    try:
        outline = _outline_of(source)
        return _Body(outline, range(outline.size), b"KEYS").is_confined(catalog)
    except (ValueError, CommandError):
        return False


def is_confined_library(code: bytes, catalog: Catalog) -> bool:
    """Whether each function is, and no variable outlasts a call: each worker gets a copy."""
    try:
        outline = _outline_of(code)
        functions = _top_level_functions(outline)
        bodies = {start: _function_body(outline, start) for start in functions}
    except (ValueError, CommandError):
        return False
    named = {name: bodies[start] for start, name in functions.items() if name}
    if len(named) < sum(map(bool, functions.values())):
        return False
    # A helper is not given the keys, so it may not call the server.
    helpers = {name for name, body in named.items() if not body.mentions(_APIS)}
    for body in bodies.values():
        for at in body.variables:
            word = outline.words[at]
            is_call = outline.words[at + 1] == b"(" and outline.words[at - 1] != b"function"
            if word in named and not (word in helpers and is_call):
                return False
    return all(body.is_confined(catalog) for body in bodies.values())


class _Body:
    """A script, or one function of a library. `keys` is its name for the table of keys."""

    def __init__(self, outline: Outline, tokens: range, keys: bytes) -> None:
        self.variables: Final = [at for at in tokens if outline.is_variable(at)]
        self._outline: Final = outline
        self._words: Final = outline.words
        self._tokens: Final = tokens
        self._keys: Final = keys

    def mentions(self, names: tuple[bytes, ...]) -> bool:
        return any(self._words[at] in names for at in self.variables)

    def is_confined(self, catalog: Catalog) -> bool:
        if self.mentions(_BACK_DOORS) or self._keys in _IMPLICIT:
            return False
        if not self.mentions(_APIS):
            return True
        words = self._words
        aliases = self._aliases()
        for at in self.variables:
            if words[at] == self._keys and not self._only_reads_keys(at):
                return False
            if words[at] in _APIS:
                if words[at + 1] != b".":
                    return False
                is_call = words[at + 2] in (b"call", b"pcall")
                if is_call and not self._is_confined_call(at + 3, aliases, catalog):
                    return False
        return True

    def _only_reads_keys(self, at: int) -> bool:
        if self._words[at + 1] == b"[":
            return not self._outline.is_assigned(self._outline.closer[at + 1])
        return self._words[at - 1] == b"#"

    def _aliases(self) -> set[bytes]:
        """Variables that are only ever set as in `local a, b = KEYS[1], KEYS[2]`."""
        outline, words = self._outline, self._words
        declared: set[int] = set()
        spoiled = set(_IMPLICIT)
        for at in self._tokens:
            if words[at] == b"local":
                declared.update(self._declared_as_keys(at))
            elif words[at] == b"function":
                spoiled.update(words[parameter] for parameter in outline.parameters(at))
        for at in self.variables:
            if at not in declared and outline.is_assigned(at):
                spoiled.add(words[at])
        return {words[at] for at in declared} - spoiled

    def _declared_as_keys(self, local: int) -> list[int]:
        words = self._words
        at = local + 1
        while is_name(words[at]) and words[at + 1] == b",":
            at += 2
        names = range(local + 1, at + 1, 2) if words[at + 1] == b"=" else range(0)
        found = []
        at += 2
        for name in names:
            if not is_name(words[at]) or words[at + 1] != b"[":
                break
            after = self._outline.closer[at + 1] + 1
            is_whole = words[after] == b"," or words[after] in _ENDS_EXPRESSION
            if words[at] == self._keys and (is_whole or is_name(words[after])):
                found.append(name)
            if words[after] != b",":
                break
            at = after + 1
        return found

    def _is_confined_call(self, bracket: int, aliases: set[bytes], catalog: Catalog) -> bool:
        if self._words[bracket] != b"(":
            return False
        arguments = self._outline.items(bracket)
        literals = [self._literal(argument) for argument in arguments]
        command = catalog.find(literals)
        if command is None or command.exclusive or command.locks_of_call is not None:
            return False
        # A call or `...` at the end stands for any number of arguments.
        last = self._words[arguments[-1].stop - 1]
        is_open = last in (b")", b"}", b"...") or (is_string(last) and len(arguments[-1]) > 1)
        for spec in command.key_specs:
            if not isinstance(spec, Keys):
                return False
            if is_open and not 0 < spec.last < len(arguments) - 1:
                return False
            if not all(self._is_key(arguments[at], aliases) for at in spec.positions(literals)):
                return False
        return True

    def _literal(self, argument: range) -> bytes:
        """What it spells, if it is a plain string; otherwise something that names no command."""
        word = self._words[argument.start]
        is_plain = len(argument) == 1 and word[:1] in (b"'", b'"') and b"\\" not in word
        return word[1:-1] if is_plain else b""

    def _is_key(self, argument: range, aliases: set[bytes]) -> bool:
        first = self._words[argument.start]
        if len(argument) == 1:
            return first in aliases
        if first in _APIS and len(argument) == 1 + len(_JOB_NAME):
            return self._words[argument.start + 1 : argument.stop] == _JOB_NAME
        opener = argument.start + 1
        is_item = self._words[opener] == b"[" and self._outline.closer[opener] == argument.stop - 1
        return first == self._keys and is_item


def _outline_of(source: bytes) -> Outline:
    if len(source) > MAX_PROVEN_SOURCE:
        raise ValueError("the source is too long")
    return Outline(lua_text(source))


def _top_level_functions(outline: Outline) -> dict[int, bytes]:
    """Where each starts, and its name or none. The library may only define and register them."""
    words = outline.words
    functions = {}
    at = 0
    while at < outline.size:
        if words[at : at + 2] == [b"local", b"function"]:
            functions[at + 1] = words[at + 2]
            at = outline.closer[at + 1] + 1
        elif words[at] in _APIS and words[at + 1 : at + 3] == _REGISTER:
            if words[at + 3] not in (b"(", b"{"):
                raise ValueError("register_function is not called")
            functions |= dict.fromkeys(_registered_functions(outline, at + 3), b"")
            at = outline.closer[at + 3] + 1
        elif words[at] == b";":
            at += 1
        else:
            raise ValueError("the library does more than define functions")
    return functions


def _registered_functions(outline: Outline, bracket: int) -> list[int]:
    """Those written out among the arguments, in which nothing may be called."""
    words = outline.words
    found = []
    at = bracket + 1
    while at < outline.closer[bracket]:
        if words[at] == b"function":
            found.append(at)
            at = outline.closer[at]
        elif is_name(words[at]):
            if words[at + 1] not in (b"=", b",", b")", b"}"):
                raise ValueError("an argument of register_function is worked out")
        elif not (words[at] in (b"=", b",", b"{", b"}") or is_string(words[at])):
            raise ValueError("an argument of register_function is worked out")
        at += 1
    return found


def _function_body(outline: Outline, function: int) -> _Body:
    parameters = outline.parameters(function)
    names = [outline.words[at] for at in parameters]
    if any(name in _APIS for name in names) or names.count(b"".join(names[:1])) > 1:
        raise ValueError("a parameter hides another name")
    keys = names[0] if names and is_name(names[0]) else b"?"
    return _Body(outline, range(parameters.stop + 1, outline.closer[function]), keys)
