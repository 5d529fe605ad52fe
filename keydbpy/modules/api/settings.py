"""A module's settings. Each is an ordinary one, whose watcher tells the module."""

import re
from array import array
from collections.abc import Callable
from ctypes import string_at
from functools import partial
from typing import Any, Final

from keydbpy.config import setting as declaring
from keydbpy.config.setting import DECLARED, Setting, Traits
from keydbpy.modules import turns
from keydbpy.modules.binding import OK, Int, Word, api, invoke, read, words_at
from keydbpy.modules.context import Context
from keydbpy.modules.faults import FaultError, RefusedError
from keydbpy.modules.handles import Text, resolve
from keydbpy.modules.host import HOST
from keydbpy.modules.roster import Module
from keydbpy.protocol.replies import to_bytes, to_text

_IMMUTABLE: Final = 1 << 0
_SENSITIVE: Final = 1 << 1
_PROTECTED: Final = 1 << 5
_MEMORY: Final = 1 << 7
_BIT_FLAGS: Final = 1 << 8


class _Registered:
    def __init__(self, module: Module, name: bytes, setter: int, apply: int, private: int) -> None:
        self.module: Final = module
        self.name: Final = name
        self.full_name: Final = f"{module.name}.{to_text(name)}".lower()
        self._setter: Final = setter
        self._apply: Final = apply
        self._private: Final = private
        is_valid = re.fullmatch(rb"[\w.-]+", name) and self.full_name not in _registered
        if not (module.is_loading and is_valid):
            raise RefusedError
        # That of the built-in JSON, which the config file may have set.
        self.replaced: Final = DECLARED.pop(self.full_name, None)

    def tell(self, as_number: Callable[[Any], int] | None, value: Any) -> None:
        """Raises `ValueError` with the module's reason."""
        error = array("Q", [0])
        last = (self._private, error.buffer_info()[0])
        with turns.turn() as turn, Context(self.module) as context:
            word = context.text(to_bytes(value)).number if as_number is None else as_number(value)
            status = invoke(self._setter, self.name, word, *last)
            if status == OK and self._apply and not self.module.is_loading:
                status = invoke(self._apply, context.number, *last)
            reason = to_text(context.own(resolve(Text, error[0])).data) if error[0] else None
        if status != OK or turn.fault is not None:
            raise ValueError(turn.fault or reason or "the module refused it")


_registered: Final[set[str]] = set()
# Until its module calls `LoadConfigs`: each setting, and how the module wants its value.
_unloaded: Final[list[tuple[_Registered, Setting[Any], Callable[[Any], int] | None]]] = []


@api("RegisterBoolConfig")
def register_bool(
    context: Context, name: bytes, default: Int, flags: Int,
    getter: Word, setter: Word, apply: Word, private: Word,
) -> None:  # fmt: skip
    made = _Registered(context.module, name, setter, apply, private)
    _add(made, declaring.boolean(made.full_name, default != 0, "", **_traits(flags)), int)


@api("RegisterNumericConfig")
def register_numeric(
    context: Context, name: bytes, default: int, flags: Int, low: int, high: int,
    getter: Word, setter: Word, apply: Word, private: Word,
) -> None:  # fmt: skip
    made = _Registered(context.module, name, setter, apply, private)
    declare = declaring.memory if flags & _MEMORY else declaring.integer
    _add(made, declare(made.full_name, default, "", low=low, high=high, **_traits(flags)), int)


@api("RegisterStringConfig")
def register_string(
    context: Context, name: bytes, default: bytes | None, flags: Int,
    getter: Word, setter: Word, apply: Word, private: Word,
) -> None:  # fmt: skip
    made = _Registered(context.module, name, setter, apply, private)
    _add(made, declaring.text(made.full_name, to_text(default or b""), "", **_traits(flags)), None)


@api("RegisterEnumConfig")
def register_enum(
    context: Context, name: bytes, default: Int, flags: Int, words: Word, numbers: Word, count: Int,
    getter: Word, setter: Word, apply: Word, private: Word,
) -> None:  # fmt: skip
    made = _Registered(context.module, name, setter, apply, private)
    names = [to_text(string_at(address)) for address in words_at(words, count)]
    choices = dict(zip(names, memoryview(read(numbers, 4 * count)).cast("i"), strict=True))
    are_bits = flags & _BIT_FLAGS != 0
    parse, render = partial(_parse, choices, are_bits), partial(_render, choices, are_bits)
    _add(made, declaring.declare(made.full_name, default, "", parse, render, **_traits(flags)), int)


@api("LoadConfigs")
def load_configs(context: Context) -> None:
    config = HOST.engine.config
    while _unloaded:
        made, setting, as_number = _unloaded.pop(0)
        old, line = made.replaced, config.module_settings.pop(setting.name, None)
        text = None if line is None else to_text(b" ".join(line.words))
        if old is not None and config[old] != old.default:
            text = config.rendered(old)
        config.settings[setting.name] = setting
        try:
            if text is not None:
                config.set(setting, setting.parse(text))
            config.watch(setting, partial(made.tell, as_number))
        except ValueError as error:
            origin = "" if line is None else f" ({line.origin})"
            raise FaultError(f"could not set {setting.name}: {error}{origin}") from None


def require_loaded_settings() -> None:
    if _unloaded:
        raise ValueError("it registered settings, and did not call LoadConfigs")


def _add(made: _Registered, setting: Setting[Any], as_number: Callable[[Any], int] | None) -> None:
    _registered.add(made.full_name)
    _unloaded.append((made, setting, as_number))


def _traits(flags: int) -> Traits:
    return Traits(
        mutable=not flags & _IMMUTABLE,
        secret=flags & _SENSITIVE != 0,
        protected=flags & _PROTECTED != 0,
        many_words=flags & _BIT_FLAGS != 0,
    )


def _parse(choices: dict[str, int], are_bits: bool, text: str) -> int:
    by_word = {word.lower(): number for word, number in choices.items()}
    number = 0
    for word in text.lower().split() if are_bits else [text.lower()]:
        if word not in by_word:
            raise ValueError(f"argument(s) must be one of the following: {', '.join(choices)}")
        number |= by_word[word]
    return number


def _render(choices: dict[str, int], are_bits: bool, number: int) -> str:
    words = [word for word, value in choices.items() if value == number][:1]
    if are_bits and not words:
        words = [word for word, value in choices.items() if value and value & number == value]
    return " ".join(words)
