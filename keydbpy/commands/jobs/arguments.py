"""The arguments that KEYDB.CRON and JOB's subcommands share."""

from keydbpy.datatypes.job_plan import MAX_TIME
from keydbpy.protocol.numbers import NOT_AN_INTEGER, integer, integer_between, non_negative
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError

Options = dict[bytes, list[bytes]]


def read_options(args: list[bytes], position: int, known: dict[bytes, int]) -> tuple[Options, int]:
    """Each option once, in any order, up to the first other word. Returns that word's position."""
    options: Options = {}
    while position < len(args) and (word := args[position].upper()) in known:
        end = position + 1 + known[word]
        if word in options or end > len(args):
            raise CommandError(SYNTAX_ERROR)
        options[word] = args[position + 1 : end]
        position = end
    return options, position


def time_argument(text: bytes) -> int:
    return integer_between(text, 0, MAX_TIME, NOT_AN_INTEGER)


def interval_argument(text: bytes) -> int:
    if integer(text) <= 0:
        raise CommandError("ERR interval must be positive")
    return time_argument(text)


def check_first_run(time: int) -> None:
    if time > MAX_TIME:
        raise CommandError(NOT_AN_INTEGER)


def keys_and_arguments(words: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """From `numkeys [key ...] [arg ...]`, or from nothing."""
    count = non_negative(words[0], NOT_AN_INTEGER) if words else 0
    if count > max(len(words) - 1, 0):
        raise CommandError("ERR Missing arguments or numkeys is too big")
    return words[1 : 1 + count], words[1 + count :]
