"""A script's text: its first line, and the Lua that follows."""

import codecs
import re

from keydbpy.protocol.replies import CommandError
from keydbpy.protocol.words import split_words

_MAX_SHEBANG = 4096
# Comments and strings are matched so that they are passed over. One that is left open takes
# the rest of the text, which keeps the search linear.
_TAIL_CALL = re.compile(
    rb"""(?:--)?\[(=*+)\[.*?(?:\]\1\]|\Z)
       | --[^\r\n]*+
       | "(?:[^"\\]++|\\.)*+"?
       | '(?:[^'\\]++|\\.)*+'?
       | (?P<tail>\breturn(?=\s++(?:(?:redis|server)\.call|cjson\.(?:en|de)code)\s*+\())""",
    re.DOTALL | re.VERBOSE,
)


def has_shebang(source: bytes) -> bool:
    return source.startswith((b"#!", codecs.BOM_UTF8 + b"#!"))


def shebang_words(source: bytes, unended: str, malformed: str) -> list[bytes]:
    """The words of the first line. The other arguments are the errors to raise."""
    line, newline, _ = source[:_MAX_SHEBANG].removeprefix(codecs.BOM_UTF8).partition(b"\n")
    if not newline:
        raise CommandError(unended)
    words = split_words(line)
    if not words:
        raise CommandError(malformed)
    return words


def lua_text(source: bytes) -> bytes:
    """What Lua compiles. Its lines have the numbers that they have in `source`."""
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CommandError("ERR The script is encoded as UTF-16; save it as UTF-8")
    text = source[source.index(b"\n") :] if has_shebang(source) else source
    return _TAIL_CALL.sub(_keep_frame, text.removeprefix(codecs.BOM_UTF8))


def _keep_frame(match: re.Match[bytes]) -> bytes:
    """`return redis.call(...)` would drop the script's frame, and with it an error's line.

    These functions return one value, so `nil or` changes nothing but that.
    """
    return b"return nil or" if match["tail"] else match[0]
