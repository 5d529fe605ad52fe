"""Reads config files, in the syntax of `redis.conf`, and applies them and the flags."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from keydbpy.config.config import Config
from keydbpy.config.files import STDIN, ConfigError, Directive, read_lines
from keydbpy.config.flags import read_command_line
from keydbpy.config.setting import Setting
from keydbpy.protocol.replies import to_text
from keydbpy.protocol.words import split_words

MAX_INCLUDED_FILES = 100
_MAX_SHOWN = 60
_MODULE_SETTING = re.compile(r"[\w-]+\.[\w.-]+")
# The server moves to its data directory, and CONFIG REWRITE must find the same includes.
_FIRST_DIRECTORY = os.getcwd()


def load_arguments(config: Config, arguments: list[str]) -> None:
    """An optional file, then standard input if `-` asks for it, then flags, as further lines."""
    path, reads_stdin, flags = read_command_line(arguments, config.settings)
    directives: list[Directive] = []
    if path:
        config.file = os.path.abspath(path)
        directives += parse_lines(path, read_lines(path))
    if reads_stdin:
        directives += parse_lines(STDIN, read_lines(STDIN))
    apply(config, with_includes(directives + flags, config.file))
    if not config.module_lines:
        refuse_unclaimed(config)


def refuse_unclaimed(config: Config) -> None:
    """Once any modules have taken their settings."""
    for directive in config.module_settings.values():
        raise directive.error(f"{_why_unknown(config, directive.name)}: no loaded module has it")


def parse_lines(path: str, lines: list[bytes]) -> Iterator[Directive]:
    for number, line in enumerate(lines, 1):
        directive = parse_line(f"{path!r}, line {number}", line)
        if directive is not None:
            yield directive


def parse_line(origin: str, line: bytes) -> Directive | None:
    """None for a comment or a blank line."""
    words = [] if line.lstrip().startswith(b"#") else split_words(line)
    if words is None:
        raise ConfigError(f"{origin}: a quote is not closed, or is closed inside a word")
    return Directive.of(origin, words) if words else None


def with_includes(directives: Iterable[Directive], beside: str) -> Iterator[Directive]:
    """Each `include` gives way to its files' lines."""
    waiting = [(directive, beside) for directive in directives][::-1]
    files_read = 0
    while waiting:
        directive, source = waiting.pop()
        if directive.name != "include":
            yield directive
            continue
        for path in reversed(_included_paths(directive, source)):
            files_read += 1
            if files_read > MAX_INCLUDED_FILES:
                raise directive.error(f"over {MAX_INCLUDED_FILES} includes; is there a loop?")
            try:
                lines = read_lines(path)
            except ConfigError as error:
                raise directive.error(str(error)) from None
            waiting += [(included, path) for included in parse_lines(path, lines)][::-1]


def apply(config: Config, directives: Iterable[Directive]) -> None:
    repeated: dict[Setting[Any], str] = {}
    for directive in directives:
        if directive.name == "user":
            config.user_lines.append(directive)
        elif directive.name == "rename-command":
            config.rename_lines.append(directive)
        elif directive.name == "loadmodule":
            _note_module(config, directive)
        elif _MODULE_SETTING.fullmatch(directive.name) and directive.name not in config.settings:
            config.module_settings[directive.name] = directive
        else:
            _apply_setting(config, directive, repeated)


def _note_module(config: Config, directive: Directive) -> None:
    if not directive.words or b"\0" in directive.words[0]:
        raise directive.error("loadmodule takes a path, and then the module's arguments")
    if directive.words != [b""]:
        config.module_lines.append(directive)


def _apply_setting(config: Config, directive: Directive, repeated: dict[Setting[Any], str]) -> None:
    setting = config.settings.get(directive.name)
    if setting is None:
        raise directive.error(_why_unknown(config, directive.name))
    if len(directive.words) != 1 and not setting.many_words:
        raise directive.error(f"{directive.name} takes one value")
    words = directive.words
    if setting.many_words and len(words) == 1:
        # As Redis does, so that a flag's value may be `""` with its quotes.
        words = split_words(words[0]) or words
    text = to_text(b" ".join(words))
    if setting.repeatable:
        text = repeated[setting] = f"{repeated.get(setting, '')} {text}".strip() if text else ""
    try:
        config.set(setting, config.parsed(setting, text))
    except ValueError as error:
        raise directive.error(f"{directive.name}: {error}") from None
    if setting.inert and setting not in config.inert_named:
        config.inert_named.append(setting)


def _why_unknown(config: Config, name: str) -> str:
    """In `requirepass=secret` the value is part of the name, and must stay out of the message."""
    joined = re.match(r"([\w-]+)([^\w-])", name)
    if joined and (joined[1] in config.settings or joined[1] == "user"):
        return f"{joined[1]} is followed by {joined[2]!r} in place of a space"
    if name == "sentinel":
        return "there is no Sentinel mode; Redis's or Valkey's Sentinel can watch this server"
    return f"unknown setting {name[:_MAX_SHOWN]!r}"


def _included_paths(directive: Directive, source: str) -> list[str]:
    """A relative path is tried beside the including file, then in the first working directory."""
    if len(directive.words) != 1 or b"\0" in directive.words[0]:
        raise directive.error("include takes one path")
    name = to_text(directive.words[0])
    for base in (os.path.dirname(source), _FIRST_DIRECTORY):
        if found := sorted(glob.glob(os.path.join(glob.escape(base), name))):
            return found
    return [] if any(wildcard in name for wildcard in "*?[") else [name]
