"""Kinds of argument that commands of several families take."""

from typing import Final

from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import INT64_MAX, integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, to_text

_MAX_QUOTED: Final = 128


def switch(word: bytes, on: bytes = b"ON", off: bytes = b"OFF") -> bool:
    """Whether `word` is the first of two keywords, one of which it must be."""
    word = word.upper()
    if word not in (on, off):
        raise CommandError(SYNTAX_ERROR)
    return word == on


def whole_timeout(call: Call, text: bytes) -> int:
    """A timeout that is given in whole milliseconds."""
    milliseconds = integer(text, "ERR timeout is not an integer or out of range")
    if milliseconds < 0:
        raise CommandError("ERR timeout is negative")
    if milliseconds > INT64_MAX - call.now():
        raise CommandError("ERR timeout is out of range")
    return milliseconds


def optional_last(args: list[bytes], position: int) -> bytes | None:
    """A subcommand's argument at `position`, which may be left out and which nothing follows."""
    if len(args) > position + 1:
        raise misused(args)
    return args[position] if len(args) > position else None


def misused(args: list[bytes]) -> CommandError:
    """For a subcommand with arguments that it cannot use."""
    return CommandError(
        f"ERR unknown subcommand or wrong number of arguments for {quoted(args[1])}. "
        f"Try {to_text(args[0].upper())} HELP."
    )


def quoted(word: bytes) -> str:
    """A client's word, for an error."""
    return f"'{to_text(word[:_MAX_QUOTED])}'"
