"""The arguments that KEYDB.CRON and JOB's subcommands share."""

from typing import Final

from keydbpy.cron.registry import Hint, hint_of
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import MAX_TIME
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import NOT_AN_INTEGER, integer, integer_between, non_negative
from keydbpy.protocol.replies import NO_SUCH_KEY, SYNTAX_ERROR, CommandError

Options = dict[bytes, list[bytes]]

# A larger COUNT is taken as this, which keeps a page to a few milliseconds.
MAX_PAGE: Final = 2000
# As milliseconds these are in 1970, and as seconds between 2001 and 2286.
_SECONDS: Final = range(10**9, 10**10)


def read_options(args: list[bytes], position: int, known: dict[bytes, int]) -> tuple[Options, int]:
    """In any order, up to the first other word, whose position is returned. Only TAG repeats."""
    options: Options = {}
    while position < len(args) and (word := args[position].upper()) in known:
        end = position + 1 + known[word]
        if (word in options and word != b"TAG") or end > len(args):
            raise CommandError(SYNTAX_ERROR)
        options.setdefault(word, []).extend(args[position + 1 : end])
        position = end
    return options, position


def only_options(args: list[bytes], position: int, known: dict[bytes, int]) -> Options:
    options, end = read_options(args, position, known)
    if end != len(args):
        raise CommandError(SYNTAX_ERROR)
    return options


def count_in(options: Options, default: int) -> int:
    count = integer(options[b"COUNT"][0]) if b"COUNT" in options else default
    if count < 1:
        raise CommandError("ERR COUNT must be positive")
    return count


def unix_time(what: str, text: bytes) -> int:
    time = time_argument(text)
    if time in _SECONDS:
        raise CommandError(f"ERR {what} takes Unix milliseconds, and {time} looks like seconds")
    return time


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


def placed_job(call: Call, name: bytes) -> tuple[Hint, Job]:
    job = call.typed(name, Job)
    hint = None if job is None else hint_of(job)
    if job is None or hint is None:
        raise CommandError(NO_SUCH_KEY)
    return hint, job
