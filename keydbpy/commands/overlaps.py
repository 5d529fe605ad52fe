"""The members that sets or sorted sets have in common, or do not."""

from keydbpy.datatypes.roster import Roster
from keydbpy.protocol.numbers import non_negative


def cardinality_limit(text: bytes) -> int:
    return non_negative(text, "ERR LIMIT can't be negative")


def count_common(sources: list[Roster], limit: int) -> int:
    """How many members are in every source, up to `limit` unless that is 0."""
    ordered = _smallest_first(sources)
    count = 0
    for member, _ in ordered[0].walk():
        for other in ordered[1:]:
            if not other.contains(member):
                break
        else:
            count += 1
            if count == limit:
                break
    return count


def common_members(sources: list[Roster]) -> list[bytes]:
    ordered = _smallest_first(sources)
    members = ordered[0].members()
    for other in ordered[1:]:
        members = [member for member in members if other.contains(member)]
    return members


def own_members(sources: list[Roster]) -> list[bytes]:
    """Those of the first source that no other has. Each step walks the smaller side."""
    remaining = dict.fromkeys(sources[0].members())
    for other in sources[1:]:
        if other.length() > len(remaining):
            remaining = {member: None for member in remaining if not other.contains(member)}
        else:
            for member, _ in other.walk():
                remaining.pop(member, None)
    return list(remaining)


def _smallest_first(sources: list[Roster]) -> list[Roster]:
    return sorted(sources, key=lambda source: source.length())
