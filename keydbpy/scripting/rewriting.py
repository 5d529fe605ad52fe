"""Two changes to Lua source that keep its meaning and its line numbers."""

import re
from collections.abc import Iterator

# A comment or a string that is left open takes the rest of the text, so searches stay linear.
_LONG = rb"\[(?P<level>=*+)\[.*?(?:\](?P=level)\]|\Z)"
OPAQUE = rb"""(?:--)?%b | --[^\r\n]*+ | "(?:[^"\\]++|\\.)*+"? | '(?:[^'\\]++|\\.)*+'?""" % _LONG
_TOKEN = re.compile(OPAQUE + rb"| \w++ | \.{1,3} | \S", re.DOTALL | re.VERBOSE)
_TAIL_CALL = re.compile(
    OPAQUE
    + rb"| (?P<tail>\breturn(?=\s++(?:(?:redis|server|keydb)\.call|cjson\.(?:en|de)code)\s*+\())",
    re.DOTALL | re.VERBOSE,
)
# Lua keeps a few spare slots above every frame.
_SAFE_PARAMETERS = 3


def with_error_lines(text: bytes) -> bytes:
    """`return redis.call(...)` would drop the script's frame, and with it an error's line.

    These functions return one value, so `nil or` changes nothing but that.
    """
    return _TAIL_CALL.sub(lambda found: b"return nil or" if found["tail"] else found[0], text)


def with_safe_varargs(text: bytes) -> bytes:
    """Lua 5.1.5 writes past its stack when `function(a, b, c, d, ...)` gets too few arguments.

    Such a function becomes `function(...) local a, b, c, d = ...`, and each `...` in its body
    skips those four. If its body has no `...`, Lua would have given it the table `arg`.
    """
    if b"..." not in text:
        return text
    pieces = []
    copied = 0
    for start, end, replacement in sorted(_vararg_edits(text)):
        pieces += [text[copied:start], replacement]
        copied = end
    return b"".join(pieces) + text[copied:]


def _vararg_edits(text: bytes) -> Iterator[tuple[int, int, bytes]]:
    tokens = (token for token in _TOKEN.finditer(text) if not token[0].startswith(b"--"))
    # For each open block: how many parameters its function has moved into `...`, and where that
    # function's body starts.
    blocks = [(0, 0)]
    # The bodies that use `...`.
    dotted = set()
    has_arg = re.search(rb"\barg\b", text) is not None
    for token in tokens:
        word = token[0]
        if word == b"function":
            name, start = _words_before(b"(", tokens)
            parameters, end = _words_before(b")", tokens)
            count = len(parameters) // 2
            if parameters[-2:] != [b",", b"..."] or count + (b":" in name) <= _SAFE_PARAMETERS:
                count = 0
            else:
                line_ends = b" ".join(re.findall(rb"[\r\n]+", text[start:end]))
                yield (
                    start,
                    end,
                    b"...) local %b = ...;%b" % (b" ".join(parameters[:-2]), line_ends),
                )
            blocks.append((count, end))
        elif word in (b"do", b"if"):
            blocks.append(blocks[-1])
        elif word == b"end" and len(blocks) > 1:
            count, body = blocks.pop()
            if count and has_arg and body != blocks[-1][1]:
                table = b"{n = __select('#', %b), %b}" % (_rest(count), _rest(count))
                yield body, body, b"local arg = %b;" % (b"nil" if body in dotted else table)
        elif word == b"..." and blocks[-1][0]:
            dotted.add(blocks[-1][1])
            yield token.start(), token.end(), _rest(blocks[-1][0])


def _rest(moved: int) -> bytes:
    return b" __select(%d, ...)" % (moved + 1)


def _words_before(last: bytes, tokens: Iterator[re.Match[bytes]]) -> tuple[list[bytes], int]:
    """The words up to `last`, and the offset after it; no words if it never comes."""
    words: list[bytes] = []
    for token in tokens:
        if token[0] == last:
            return words, token.end()
        words.append(token[0])
    return [], 0
