"""The grammar that the popping commands of lists and sorted sets share."""

import math
from typing import Final

from keydbpy.commands.arguments import switch
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import INT64_MAX, integer_between, try_double
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError

# Binary fractions must not turn a timeout of 1.1 s into 1,101 ms.
_ROUNDING_SLACK: Final = 1 - 1e-15


def timeout_ms(call: Call, text: bytes) -> int:
    """From seconds. 0 means for ever, so any other time is at least 1 ms."""
    seconds = try_double(text)
    if seconds is None:
        raise CommandError("ERR timeout is not a float or out of range")
    milliseconds = seconds * 1000.0
    if milliseconds <= -1.0:
        raise CommandError("ERR timeout is negative")
    if milliseconds > float(INT64_MAX - call.now()):
        raise CommandError("ERR timeout is out of range")
    return math.ceil(milliseconds * _ROUNDING_SLACK)


def key_count(text: bytes) -> int:
    return integer_between(text, 1, INT64_MAX, "ERR numkeys should be greater than 0")


class MultiPop:
    """`numkeys key [key ...] end [COUNT count]`, where `end` is one of two keywords."""

    def __init__(self, words: list[bytes], first_end: bytes, second_end: bytes) -> None:
        after_keys = key_count(words[0]) + 1
        if after_keys >= len(words):
            raise CommandError(SYNTAX_ERROR)
        self.keys: Final = words[1:after_keys]
        self.from_first_end: Final = switch(words[after_keys], first_end, second_end)
        self.count = 1
        options = words[after_keys + 1 :]
        if len(options) >= 2 and options[0].upper() == b"COUNT":
            error = "ERR count should be greater than 0"
            self.count = integer_between(options[1], 1, INT64_MAX, error)
            options = options[2:]
        if options:
            raise CommandError(SYNTAX_ERROR)
