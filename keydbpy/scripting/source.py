"""A script's text: its first line, and the Lua that follows."""

import re

from keydbpy.protocol.replies import CommandError
from keydbpy.protocol.text import as_utf8
from keydbpy.protocol.words import split_words
from keydbpy.scripting.rewriting import with_error_lines, with_safe_varargs

_MAX_SHEBANG = 4096
_SHEBANG = re.compile(rb"\A#![^\r\n]*")


def script_text(source: bytes) -> bytes:
    """With no byte order mark, which Lua refuses."""
    try:
        return as_utf8(source)
    except UnicodeError:
        raise CommandError("ERR The script is not valid UTF-16; save it as UTF-8") from None


def has_shebang(source: bytes) -> bool:
    return script_text(source).startswith(b"#!")


def shebang_words(source: bytes, unended: str, malformed: str) -> list[bytes]:
    """The words of the first line. The other arguments are the errors to raise."""
    start = script_text(source)[:_MAX_SHEBANG]
    line = start.splitlines()[0]
    if line == start:
        raise CommandError(unended)
    words = split_words(line)
    if not words:
        raise CommandError(malformed)
    return words


def lua_text(source: bytes) -> bytes:
    """What Lua compiles. Its lines have the numbers that they have in `source`."""
    return with_safe_varargs(with_error_lines(_SHEBANG.sub(b"", script_text(source))))
