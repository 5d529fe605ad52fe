"""The arguments of a search, in the grammar of GEOSEARCH or of GEORADIUS."""

from typing import Final

from keydbpy.commands.geo.notation import parse_position, parse_unit
from keydbpy.datatypes.geo.areas import Area
from keydbpy.datatypes.geo.grid import position_of
from keydbpy.datatypes.geo.polygons import Polygon
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.protocol.numbers import double, integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError

# The options that each command takes, with their numbers of operands.
Grammar = dict[bytes, int]
RADIUS_READING: Final[Grammar] = {
    b"WITHDIST": 0,
    b"WITHHASH": 0,
    b"WITHCOORD": 0,
    b"ANY": 0,
    b"ASC": 0,
    b"DESC": 0,
    b"COUNT": 1,
}
RADIUS_STORING: Final = RADIUS_READING | {b"STORE": 1, b"STOREDIST": 1}
SEARCH_READING: Final = RADIUS_READING | {
    b"FROMMEMBER": 1,
    b"FROMLONLAT": 2,
    b"BYRADIUS": 2,
    b"BYBOX": 3,
    # And two for each corner.
    b"BYPOLYGON": 1,
}
SEARCH_STORING: Final = SEARCH_READING | {b"STOREDIST": 0}

_RIVALS: Final = {
    b"FROMMEMBER": (b"FROMLONLAT", b"BYPOLYGON"),
    b"FROMLONLAT": (b"FROMMEMBER", b"BYPOLYGON"),
    b"BYRADIUS": (b"BYBOX", b"BYPOLYGON"),
    b"BYBOX": (b"BYRADIUS", b"BYPOLYGON"),
    b"BYPOLYGON": (b"FROMMEMBER", b"FROMLONLAT", b"BYRADIUS", b"BYBOX"),
}


class Query:
    def __init__(self, places: SortedSet | None) -> None:
        self.places: Final = places
        self.words: Final[set[bytes]] = set()
        self.order = b""
        # 0 for no limit.
        self.count = 0
        self.unit = 1.0
        self.destination: bytes | None = None
        self.stores_distances = False
        self.polygon: Polygon | None = None
        self._centre = (0.0, 0.0)
        self._east = 0.0
        self._north = 0.0

    def area(self) -> Area:
        east, north = self._east * self.unit, self._north * self.unit
        return Area(self._centre, east, north, b"BYRADIUS" in self.words)

    def wants_details(self) -> bool:
        return not self.words.isdisjoint((b"WITHDIST", b"WITHHASH", b"WITHCOORD"))

    def take_all(self, args: list[bytes], position: int, grammar: Grammar) -> None:
        while position < len(args):
            word = args[position].upper()
            after = position + 1 + grammar.get(word, 0)
            has_rival = not self.words.isdisjoint(_RIVALS.get(word, ()))
            if word not in grammar or after > len(args) or has_rival:
                raise CommandError(SYNTAX_ERROR)
            if word == b"BYPOLYGON":
                after += 2 * _corner_count(args[position + 1], (len(args) - after) // 2)
            self.take(word, args[position + 1 : after])
            position = after

    def take(self, word: bytes, operands: list[bytes]) -> None:
        self.words.add(word)
        if word == b"ASC" or word == b"DESC":
            self.order = word
        elif word == b"COUNT":
            self.count = integer(operands[0])
            if self.count <= 0:
                raise CommandError("ERR COUNT must be > 0")
        elif word == b"STORE" or word == b"STOREDIST":
            self.stores_distances = word == b"STOREDIST"
            self.destination = operands[0] if operands else self.destination
        elif word == b"FROMLONLAT":
            self._centre = parse_position(operands[0], operands[1])
        elif word == b"FROMMEMBER":
            self._centre_on(operands[0])
        elif word == b"BYRADIUS":
            self._east = self._north = double(operands[0], "ERR need numeric radius")
            self._measure_in(operands[1], "ERR radius cannot be negative")
        elif word == b"BYPOLYGON":
            self.polygon = Polygon(list(map(parse_position, operands[1::2], operands[2::2])))
        elif word == b"BYBOX":
            self._east = double(operands[0], "ERR need numeric width") / 2
            self._north = double(operands[1], "ERR need numeric height") / 2
            self._measure_in(operands[2], "ERR height or width cannot be negative")

    def _centre_on(self, member: bytes) -> None:
        if self.places is not None:
            score = self.places.score(member)
            if score is None:
                raise CommandError("ERR could not decode requested zset member")
            self._centre = position_of(score)

    def _measure_in(self, unit: bytes, if_negative: str) -> None:
        if self._east < 0 or self._north < 0:
            raise CommandError(if_negative)
        self.unit = parse_unit(unit)


def _corner_count(text: bytes, given: int) -> int:
    count = integer(text, "ERR invalid number of vertices")
    if not 3 <= count <= given:
        raise CommandError("ERR GEOSEARCH BYPOLYGON must have at least 3 vertices")
    return count
