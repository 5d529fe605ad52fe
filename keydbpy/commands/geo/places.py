"""Commands that add places and describe them."""

from keydbpy.commands.containers import put_members
from keydbpy.commands.geo.notation import (
    UNIT_SYNTAX,
    distance_reply,
    parse_position,
    parse_unit,
    position_reply,
)
from keydbpy.datatypes.geo.areas import distance
from keydbpy.datatypes.geo.grid import position_of, score_of, standard_geohash
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, UPDATE, Keys
from keydbpy.protocol.replies import NULL_ARRAY, SYNTAX_ERROR, CommandError, Reply


@command(
    "geoadd",
    "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]",
    -5,
    "write denyoom @geo",
    Keys(UPDATE),
    about="Add places to a sorted set, or move them.",
)
def geoadd(call: Call, args: list[bytes]) -> Reply:
    start = 2
    while start < len(args) and args[start].upper() in (b"NX", b"XX", b"CH"):
        start += 1
    options = {word.upper() for word in args[2:start]}
    if start == len(args) or (len(args) - start) % 3 or options >= {b"NX", b"XX"}:
        raise CommandError(SYNTAX_ERROR)
    wanted = [
        (args[at + 2], float(score_of(*parse_position(args[at], args[at + 1]))))
        for at in range(start, len(args), 3)
    ]
    stored = call.typed(args[1], SortedSet)
    places = SortedSet() if stored is None else stored
    planned: dict[bytes, float] = {}
    changed = 0
    for member, score in wanted:
        old = planned.get(member, places.score(member))
        if old != score and (b"XX" if old is None else b"NX") not in options:
            planned[member] = score
            changed += 1
    added = put_members(places, list(planned), list(planned.values()))
    if stored is None and added:
        call.put(args[1], places)
    if changed:
        call.changed(args[1], events.ZSET, b"zadd")
    return changed if b"CH" in options else added


@command(
    "geopos",
    "key [member ...]",
    -2,
    "readonly @geo",
    Keys(READ),
    about="Get the longitude and latitude of places.",
)
def geopos(call: Call, args: list[bytes]) -> Reply:
    return [
        NULL_ARRAY if score is None else position_reply(position_of(score))
        for score in _scores(call, args[1], args[2:])
    ]


@command(
    "geohash",
    "key [member ...]",
    -2,
    "readonly @geo",
    Keys(READ),
    about="Get the standard geohash strings of places.",
)
def geohash(call: Call, args: list[bytes]) -> Reply:
    scores = _scores(call, args[1], args[2:])
    return [None if score is None else standard_geohash(score) for score in scores]


@command(
    "geodist",
    f"key member1 member2 [{UNIT_SYNTAX}]",
    -4,
    "readonly @geo",
    Keys(READ),
    about="Get the distance between two places.",
)
def geodist(call: Call, args: list[bytes]) -> Reply:
    if len(args) > 5:
        raise CommandError(SYNTAX_ERROR)
    unit = parse_unit(args[4]) if len(args) == 5 else 1.0
    first, second = _scores(call, args[1], args[2:4])
    if first is None or second is None:
        return None
    return distance_reply(distance(*position_of(first), *position_of(second)) / unit)


def _scores(call: Call, key: bytes, members: list[bytes]) -> list[float | None]:
    places = call.typed(key, SortedSet)
    return [None if places is None else places.score(member) for member in members]
