"""Random members of a hash, a set or a sorted set."""

from random import sample
from typing import Any, Final

from keydbpy.commands.containers import signed_count
from keydbpy.config.settings.network import PROTO_MAX_BULK_LEN
from keydbpy.datatypes.roster import Roster
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import INT64_MAX
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError

# The most picks that a negative count may ask for. Nothing stored bounds such a reply.
MAX_REPEATED_PICKS: Final = 1_000_000
_TOO_LONG: Final = "ERR value is out of range, the reply would exceed proto-max-bulk-len"


def pick_options(args: list[bytes], keyword: bytes) -> tuple[int, bool]:
    """From `name key count [keyword]`: the count, and whether the keyword is there."""
    count = signed_count(args[2])
    if len(args) > 4 or (len(args) == 4 and args[3].upper() != keyword):
        raise CommandError(SYNTAX_ERROR)
    if len(args) == 4 and abs(count) > INT64_MAX // 2:
        raise CommandError("ERR value is out of range")
    return count, len(args) == 4


def pick(call: Call, value: Roster, count: int) -> list[bytes]:
    """Random members: distinct ones, or with repeats when `count` is negative."""
    if count < -MAX_REPEATED_PICKS:
        raise CommandError(
            f"ERR value is out of range, a negative count must be at least -{MAX_REPEATED_PICKS}"
        )
    if count >= 0:
        return random_members(value, count)
    members: list[bytes] = []
    room = call.config[PROTO_MAX_BULK_LEN]
    for _ in range(-count):
        members.append(value.random_member())
        room -= len(members[-1])
        if room < 0:
            raise CommandError(_TOO_LONG)
    return members


def random_members(value: Roster, count: int) -> list[bytes]:
    """Up to `count` distinct ones."""
    if count >= value.length():
        return value.members()
    if count * 3 > value.length():
        return sample(value.members(), count)
    distinct: set[bytes] = set()
    while len(distinct) < count:
        distinct.add(value.random_member())
    return list(distinct)


def with_held(value: Roster, members: list[bytes]) -> list[Any]:
    """Each of some members that are present, and after it its value or score."""
    held = {member: value.held_by(member) for member in set(members)}
    return [item for member in members for item in (member, held[member])]


def check_repeats(call: Call, items: list[bytes]) -> None:
    if sum(map(len, items)) > call.config[PROTO_MAX_BULK_LEN]:
        raise CommandError(_TOO_LONG)
