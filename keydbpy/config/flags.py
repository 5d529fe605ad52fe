"""The server's command line, read as Redis reads its own."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from keydbpy.config.files import ConfigError, Directive
from keydbpy.config.setting import Setting
from keydbpy.protocol.replies import to_text
from keydbpy.protocol.words import split_words

_MAX_SHOWN = 60
_FLAG = re.compile(rb"--(?P<name>[^=\s]*)(?:=(?P<exact>.*)|\s+(?P<line>.*))?", re.DOTALL)


class CommandLine(NamedTuple):
    file: str
    reads_stdin: bool
    flags: list[Directive]


def read_command_line(arguments: list[str], settings: Mapping[str, Setting[Any]]) -> CommandLine:
    file, reads_stdin = "", False
    flags: list[Directive] = []
    for position, argument in enumerate(arguments):
        word = os.fsencode(argument)
        if flags and not flags[-1].words and _takes_one_value(settings, flags[-1].name):
            # Whatever it looks like: a password may start with dashes.
            flags[-1].words.append(word)
        elif argument == "-" and position in (0, len(arguments) - 1):
            reads_stdin = True
        elif parts := _FLAG.fullmatch(word):
            flags.append(_flag(parts, settings))
        elif flags:
            flags[-1].words.append(word)
        elif position == 0 and not argument.startswith("-"):
            file = argument
        else:
            raise ConfigError(f"expected a flag such as --port, not {argument[:_MAX_SHOWN]!r}")
    for flag in flags:
        if flag.name == "user" and len(flag.words) == 1:
            flag.words[:] = flag.words[0].split()
        elif flag.name == "loadmodule" and len(flag.words) == 1:
            # As Redis does, so that a path and its arguments may come as one word.
            is_path = b"\0" in flag.words[0] or os.path.exists(flag.words[0])
            flag.words[:] = flag.words if is_path else split_words(flag.words[0]) or flag.words
    return CommandLine(file, reads_stdin, flags)


def _flag(parts: re.Match[bytes], settings: Mapping[str, Setting[Any]]) -> Directive:
    origin = f"the flag {'--' + to_text(parts['name'])[:_MAX_SHOWN]!r}"
    flag = Directive.of(origin, [parts["name"]])
    line = parts["line"] or b""
    if parts["exact"] is not None:
        flag.words.append(parts["exact"])
    elif line and _takes_one_value(settings, flag.name) and not line.startswith((b'"', b"'")):
        flag.words.append(line.rstrip())
    elif (words := split_words(line)) is not None:
        flag.words.extend(words)
    else:
        raise flag.error("a quote is not closed, or is closed inside a word")
    return flag


def _takes_one_value(settings: Mapping[str, Setting[Any]], name: str) -> bool:
    return name == "include" or (name in settings and not settings[name].many_words)
