"""KEYDB.CRON, with KeyDB's grammar."""

from typing import Final

from keydbpy.cron.definition import define, use_script
from keydbpy.datatypes.job_plan import MAX_TIME, UNSET, Plan
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import OVERWRITE, Keys
from keydbpy.protocol.numbers import NOT_AN_INTEGER, integer, integer_between, non_negative
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply

NOT_POSITIVE: Final = "ERR interval must be positive"


def time_argument(text: bytes) -> int:
    return integer_between(text, 0, MAX_TIME, NOT_AN_INTEGER)


def interval_argument(text: bytes) -> int:
    if integer(text) <= 0:
        raise CommandError(NOT_POSITIVE)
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


@command(
    "keydb.cron",
    "name <SINGLE | REPEAT> [start] delay script [numkeys [key [key ...]] [arg [arg ...]]]",
    -5,
    "write denyoom exclusive @scripting",
    Keys(OVERWRITE),
    about="Run a script once after a delay, or again and again at an interval.",
)
def keydb_cron(call: Call, args: list[bytes]) -> Reply:
    mode = args[2].upper()
    if mode not in (b"SINGLE", b"REPEAT"):
        raise CommandError(SYNTAX_ERROR)
    if not _is_number(args[3]):
        raise CommandError("ERR missing expire time")
    has_start = _is_number(args[4])
    words = args[4:] if has_start else args[3:]
    delay = interval_argument(words[0])
    start = time_argument(args[3]) if has_start else UNSET
    first_run = (start if has_start else call.now()) + delay
    check_first_run(first_run)
    if len(words) < 2:
        raise CommandError(SYNTAX_ERROR)
    keys, arguments = keys_and_arguments(words[2:])
    plan = Plan()
    use_script(call, plan, words[1])
    if mode == b"REPEAT":
        plan.interval = delay
    elif start != 0:
        start = first_run
    define(call, args[1], plan, start, keys, arguments)
    return OK


def _is_number(text: bytes) -> bool:
    """Of any size, so that one that overflows gets the error for that."""
    return text.removeprefix(b"-").isdigit()
