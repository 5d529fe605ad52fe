"""Commands that find the places inside a circle, a box or a polygon."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, Final, TypeAlias

from keydbpy.commands.containers import record_sorted_set, store_result
from keydbpy.commands.geo.notation import UNIT_SYNTAX, distance_reply, position_reply
from keydbpy.commands.geo.query import (
    RADIUS_READING,
    RADIUS_STORING,
    SEARCH_READING,
    SEARCH_STORING,
    Grammar,
    Query,
)
from keydbpy.datatypes.geo.areas import Area
from keydbpy.datatypes.geo.grid import position_of
from keydbpy.datatypes.sorted_sets import SortedSet, sorted_set_of
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import OVERWRITE, READ, FoundKeys, Keys
from keydbpy.protocol.replies import CommandError, Reply, to_text

# distance in metres, member, score
Match: TypeAlias = tuple[float, bytes, float]

_PAGE: Final = 256
_ORDER: Final = "[ASC|DESC] [COUNT count [ANY]]"
_DETAILS: Final = "[WITHCOORD] [WITHDIST] [WITHHASH]"
_RADIUS: Final = f"radius <{UNIT_SYNTAX}> {_DETAILS} {_ORDER}"
_STORE: Final = "[STORE key | STOREDIST key]"
_SEARCH: Final = (
    "<<FROMMEMBER member | FROMLONLAT longitude latitude> "
    f"<BYRADIUS radius <{UNIT_SYNTAX}> | BYBOX width height <{UNIT_SYNTAX}>> | "
    f"BYPOLYGON count longitude latitude [longitude latitude ...]> {_ORDER}"
)


def _stored_at(option: bytes, first_option: int) -> FoundKeys:
    """The destination, if the last of STORE and STOREDIST is `option`."""

    def find(args: list[bytes]) -> list[int]:
        found = []
        position = first_option
        while position + 1 < len(args):
            word = args[position].upper()
            if word == b"STORE" or word == b"STOREDIST":
                found = [position + 1] if word == option else []
            position += 1 + RADIUS_STORING.get(word, 0)
        return found

    return FoundKeys(OVERWRITE, find)


@command(
    "geosearch",
    f"key {_SEARCH} {_DETAILS}",
    -7,
    "readonly @geo",
    Keys(READ),
    about="Get the places inside a circle, a box or a polygon.",
)
def geosearch(call: Call, args: list[bytes]) -> Reply:
    query = Query(call.typed(args[1], SortedSet))
    query.take_all(args, 2, SEARCH_READING)
    _require_area(query, args[0])
    return _listed(query, _search(query))


@command(
    "geosearchstore",
    f"destination source {_SEARCH} [STOREDIST]",
    -8,
    "write denyoom @geo",
    Keys(OVERWRITE),
    Keys(READ, 2),
    about="Store the places inside a circle, a box or a polygon.",
)
def geosearchstore(call: Call, args: list[bytes]) -> Reply:
    query = Query(call.typed(args[2], SortedSet))
    query.take_all(args, 3, SEARCH_STORING)
    _refuse_details(query, "GEOSEARCHSTORE")
    _require_area(query, args[0])
    return _store(call, args[1], query, b"geosearchstore")


@command(
    "georadius",
    f"key longitude latitude {_RADIUS} {_STORE}",
    -6,
    "write denyoom @geo",
    Keys(READ),
    _stored_at(b"STORE", 6),
    _stored_at(b"STOREDIST", 6),
    about="Get or store the places within a distance of a point.",
)
def georadius(call: Call, args: list[bytes]) -> Reply:
    return _around_point(call, args, RADIUS_STORING)


@command(
    "georadius_ro",
    f"key longitude latitude {_RADIUS}",
    -6,
    "readonly @geo",
    Keys(READ),
    about="Get the places within a distance of a point.",
)
def georadius_ro(call: Call, args: list[bytes]) -> Reply:
    return _around_point(call, args, RADIUS_READING)


@command(
    "georadiusbymember",
    f"key member {_RADIUS} {_STORE}",
    -5,
    "write denyoom @geo",
    Keys(READ),
    _stored_at(b"STORE", 5),
    _stored_at(b"STOREDIST", 5),
    about="Get or store the places within a distance of a member.",
)
def georadiusbymember(call: Call, args: list[bytes]) -> Reply:
    return _around_member(call, args, RADIUS_STORING)


@command(
    "georadiusbymember_ro",
    f"key member {_RADIUS}",
    -5,
    "readonly @geo",
    Keys(READ),
    about="Get the places within a distance of a member.",
)
def georadiusbymember_ro(call: Call, args: list[bytes]) -> Reply:
    return _around_member(call, args, RADIUS_READING)


def _around_point(call: Call, args: list[bytes], grammar: Grammar) -> Reply:
    query = Query(call.typed(args[1], SortedSet))
    query.take(b"FROMLONLAT", args[2:4])
    query.take(b"BYRADIUS", args[4:6])
    query.take_all(args, 6, grammar)
    return _list_or_store(call, query)


def _around_member(call: Call, args: list[bytes], grammar: Grammar) -> Reply:
    query = Query(call.typed(args[1], SortedSet))
    if query.places is not None:
        query.take(b"FROMMEMBER", args[2:3])
        query.take(b"BYRADIUS", args[3:5])
    query.take_all(args, 5, grammar)
    return _list_or_store(call, query)


def _list_or_store(call: Call, query: Query) -> Reply:
    if query.destination is None:
        return _listed(query, _search(query))
    _refuse_details(query, "STORE option in GEORADIUS")
    return _store(call, query.destination, query, b"georadiusstore")


def _refuse_details(query: Query, what: str) -> None:
    if query.wants_details():
        raise CommandError(
            f"ERR {what} is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
        )


def _require_area(query: Query, name: bytes) -> None:
    for choice, words in (
        ("FROMMEMBER or FROMLONLAT", (b"FROMMEMBER", b"FROMLONLAT")),
        ("BYRADIUS and BYBOX", (b"BYRADIUS", b"BYBOX")),
    ):
        if query.polygon is None and query.words.isdisjoint(words):
            raise CommandError(f"ERR exactly one of {choice} can be specified for {to_text(name)}")


def _search(query: Query) -> list[Match]:
    takes_any = b"ANY" in query.words
    if takes_any and not query.count:
        raise CommandError("ERR the ANY argument requires COUNT argument")
    if query.places is None:
        return []
    matches = _inside(query, query.places, query.count if takes_any else 0)
    if query.order or (query.count and not takes_any):
        matches.sort(key=itemgetter(0), reverse=query.order == b"DESC")
    return matches[: query.count] if query.count else matches


def _inside(query: Query, places: SortedSet, enough: int) -> list[Match]:
    area: Area = query.area()
    polygon = query.polygon
    matches: list[Match] = []
    for page in _candidates((polygon or area).score_ranges(), places):
        for position in range(1, len(page), 2):
            score = page[position]
            metres = area.distance_to(score) if polygon is None else polygon.distance_to(score)
            if metres is not None:
                matches.append((metres, page[position - 1], score))
                if len(matches) == enough:
                    return matches
    return matches


def _candidates(ranges: list[tuple[int, int]], places: SortedSet) -> Iterator[list[Any]]:
    """Members and scores, a page at a time, so that ANY never copies a crowded cell whole."""
    for low, high in ranges:
        stop = places.count_below_score(float(high), False)
        for start in range(places.count_below_score(float(low), False), stop, _PAGE):
            yield places.between(start, min(start + _PAGE, stop), True, False)


def _listed(query: Query, matches: list[Match]) -> Reply:
    if not query.wants_details():
        return [member for _, member, _ in matches]
    rows = []
    for metres, member, score in matches:
        row: list[Reply] = [member]
        if b"WITHDIST" in query.words:
            row.append(distance_reply(metres / query.unit))
        if b"WITHHASH" in query.words:
            row.append(int(score))
        if b"WITHCOORD" in query.words:
            row.append(position_reply(position_of(score)))
        rows.append(row)
    return rows


def _store(call: Call, key: bytes, query: Query, event: bytes) -> int:
    scores = {
        member: metres / query.unit if query.stores_distances else score
        for metres, member, score in _search(query)
    }
    size = store_result(call, key, sorted_set_of(scores.items()), events.ZSET, event)
    if query.polygon is not None and call.changes:
        record_sorted_set(call, key, scores)
    return size
