"""A script's text: its first line, and the Lua that follows."""

import codecs
import re

from keydbpy.protocol.replies import CommandError
from keydbpy.protocol.words import split_words
from keydbpy.scripting.rewriting import with_error_lines, with_safe_varargs

_MAX_SHEBANG = 4096
_FIRST_LINE = re.compile(rb"[^\r\n]*")


def has_shebang(source: bytes) -> bool:
    return source.startswith((b"#!", codecs.BOM_UTF8 + b"#!"))


def shebang_words(source: bytes, unended: str, malformed: str) -> list[bytes]:
    """The words of the first line. The other arguments are the errors to raise."""
    start = source[:_MAX_SHEBANG].removeprefix(codecs.BOM_UTF8)
    line = start.splitlines()[0]
    if line == start:
        raise CommandError(unended)
    words = split_words(line)
    if not words:
        raise CommandError(malformed)
    return words


def lua_text(source: bytes) -> bytes:
    """What Lua compiles. Its lines have the numbers that they have in `source`."""
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CommandError("ERR The script is encoded as UTF-16; save it as UTF-8")
    text = _FIRST_LINE.sub(b"", source, count=1) if has_shebang(source) else source
    return with_safe_varargs(with_error_lines(text.removeprefix(codecs.BOM_UTF8)))
