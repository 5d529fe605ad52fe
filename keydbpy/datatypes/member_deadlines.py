"""The deadlines of a collection's members, in Unix ms.

They are the scores of a second collection, so they are packed, copied and freed as members are.
Whoever changes those of a stored value must then call `Table.index_members`; `Table.put` does so
itself.

There are two kinds. A *member deadline*, from `EXPIREMEMBER`, lasts as long as its member. A
*field deadline*, from `HEXPIRE` and its kin, also ends when `HSET` overwrites the field. Its score
is half a millisecond early, which marks the kind and changes neither order nor time.
"""

from collections.abc import Iterator
from math import ceil
from typing import Final, cast

from keydbpy.datatypes.ranking import Ranking
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.value import NO_DEADLINE

# The highest score that is a 64-bit integer. Scores are exact until the year 287,000.
_LATEST: Final = 2**63 - 1024
# The highest from which a half can be taken: in the year 144,000.
_LATEST_FOR_FIELDS: Final = 2**52


def deadline_of(value: Roster, member: bytes) -> int:
    when = None if value.deadlines is None else value.deadlines.held_by(member)
    return NO_DEADLINE if when is None else ceil(when)


def has_field_deadline(value: Roster, member: bytes) -> bool:
    score = None if value.deadlines is None else value.deadlines.held_by(member)
    return score is not None and not score.is_integer()


def walk_deadlines(value: Roster, of_fields: bool) -> Iterator[tuple[bytes, int]]:
    """The members that have a deadline of one kind, with it."""
    for member, score in () if value.deadlines is None else value.deadlines.walk():
        if score.is_integer() != of_fields:
            yield member, ceil(score)


def set_member_deadline(value: Roster, member: bytes, when: int) -> None:
    """It does nothing if there is no such member."""
    _set_score(value, member, float(min(max(when, 0), _LATEST)))


def set_field_deadline(value: Roster, field: bytes, when: int) -> None:
    """It does nothing if there is no such field."""
    _set_score(value, field, min(max(when, 0), _LATEST_FOR_FIELDS) - 0.5)


def set_field_deadlines(value: Roster, fields: list[bytes], when: int) -> None:
    """For all of them, or none if memory runs out."""
    earlier: list[tuple[bytes, float | None]] = []
    try:
        for field in fields:
            score = None if value.deadlines is None else value.deadlines.held_by(field)
            set_field_deadline(value, field, when)
            earlier.append((field, score))
    except MemoryError:
        for field, score in reversed(earlier):
            if score is None:
                clear_member_deadline(value, field)
            else:
                _set_score(value, field, score)
        raise


def clear_member_deadline(value: Roster, member: bytes) -> bool:
    cleared = value.deadlines is not None and value.deadlines.remove(member)
    settle_deadlines(value)
    return cleared


def due_members(value: Roster, now: int, limit: int) -> list[bytes]:
    """Up to `limit` of those whose deadlines have come, earliest first."""
    deadlines = _deadlines(value)
    if deadlines is None:
        return []
    return deadlines.between(0, min(deadlines.count_below_score(now, True), limit), False, False)


def settle_deadlines(value: Roster) -> None:
    """Make `member_deadline` exact. Removing a member leaves it as a lower bound."""
    _keep(value, _deadlines(value))


def _set_score(value: Roster, member: bytes, score: float) -> None:
    if value.contains(member):
        deadlines = _deadlines(value) or Ranking()
        deadlines.add(member, score)
        _keep(value, deadlines)


def _deadlines(value: Roster) -> Ranking | None:
    return cast("Ranking | None", value.deadlines)


def _keep(value: Roster, deadlines: Ranking | None) -> None:
    if deadlines is None or not deadlines.length():
        value.keep_deadlines(None, NO_DEADLINE)
    else:
        value.keep_deadlines(deadlines, ceil(deadlines.between(0, 1, True, False)[1]))
