"""Distances on a spherical Earth, and the cells that a search must look in. Lengths are metres."""

import math
from typing import Final

from keydbpy.datatypes.geo.grid import (
    FINEST,
    MAX_LATITUDE,
    MAX_LONGITUDE,
    cell_number,
    edge_of,
    index_of,
    latitude_of,
    longitude_of,
)

_EARTH_RADIUS: Final = 6372797.560856
_HALF_EQUATOR: Final = 20037726.37
_RADIAN: Final = math.pi / 180
# (east, north), in the order that Redis looks, which shows in an unsorted reply.
_NEIGHBOURS: Final = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)]


def distance(longitude1: float, latitude1: float, longitude2: float, latitude2: float) -> float:
    """By the haversine formula."""
    first, second = latitude1 * _RADIAN, latitude2 * _RADIAN
    across = math.sin((longitude2 * _RADIAN - longitude1 * _RADIAN) / 2)
    if across == 0:
        return _EARTH_RADIUS * abs(second - first)
    along = math.sin((second - first) / 2)
    haversine = along * along + math.cos(first) * math.cos(second) * across * across
    return 2 * _EARTH_RADIUS * math.asin(min(math.sqrt(haversine), 1.0))


class Area:
    """A box that reaches `east` and `north` from its centre, or the circle inside such a box."""

    def __init__(
        self, centre: tuple[float, float], east: float, north: float, round_: bool
    ) -> None:
        self._longitude: Final = centre[0]
        self._latitude: Final = centre[1]
        self._east: Final = east
        self._north: Final = north
        self._round: Final = round_

    def distance_to(self, score: float) -> float | None:
        """`distance_inside`, for a stored place."""
        latitude = latitude_of(score)
        # No trigonometry is needed for one that is clearly too far north or south.
        if abs(latitude - self._latitude) * _RADIAN * _EARTH_RADIUS > self._north * 1.001 + 1:
            return None
        return self.distance_inside(longitude_of(score), latitude)

    def distance_inside(self, longitude: float, latitude: float) -> float | None:
        """From the centre, or None for a place outside."""
        if not self._round and (
            distance(longitude, latitude, longitude, self._latitude) > self._north
            or distance(longitude, latitude, self._longitude, latitude) > self._east
        ):
            return None
        metres = distance(self._longitude, self._latitude, longitude, latitude)
        return None if self._round and metres > self._east else metres

    def score_ranges(self) -> list[tuple[int, int]]:
        """Half-open ranges that hold every place inside: the centre's cell and its neighbours."""
        level = self._level()
        columns, rows = self._axes(level)
        if level > 1 and not (columns.is_covered() and rows.is_covered()):
            level -= 1
            columns, rows = self._axes(level)
        cells = [
            cell_number(columns.neighbour(east), rows.neighbour(north))
            for east, north in _NEIGHBOURS
            if columns.reaches(east) and rows.reaches(north)
        ]
        shift = 2 * (FINEST - level)
        return [(cell << shift, cell + 1 << shift) for cell in dict.fromkeys(cells)]

    def _level(self) -> int:
        """Cells somewhat larger than the area, and more so near the poles, where they narrow."""
        radius = self._east if self._round else math.hypot(self._east, self._north)
        if radius == 0:
            return FINEST
        level = -1 - int(abs(self._latitude) > 66) - int(abs(self._latitude) > 80)
        while radius < _HALF_EQUATOR:
            radius *= 2
            level += 1
        return min(max(level, 1), FINEST)

    def _axes(self, level: int) -> tuple["_Axis", "_Axis"]:
        tall = self._north / _EARTH_RADIUS / _RADIAN
        polemost = abs(self._latitude) + tall
        wide = math.inf
        if polemost < 90:
            wide = self._east / _EARTH_RADIUS / math.cos(polemost * _RADIAN) / _RADIAN
        return (
            _Axis(self._longitude, wide, MAX_LONGITUDE, level),
            _Axis(self._latitude, tall, MAX_LATITUDE, level),
        )


class _Axis:
    """An area's extent in degrees along one axis, beside the grid of one level."""

    def __init__(self, centre: float, reach: float, limit: float, level: int) -> None:
        self._low: Final = centre - reach
        self._high: Final = centre + reach
        self._limit: Final = limit
        self._level: Final = level
        self._index: Final = index_of(centre, limit, level)

    def is_covered(self) -> bool:
        """Whether the centre's cell and the one on each side hold all of it."""
        return self._edge(-1) <= self._low and self._high <= self._edge(2)

    def reaches(self, side: int) -> bool:
        if side == 0:
            return True
        return self._edge(0) >= self._low if side < 0 else self._edge(1) <= self._high

    def neighbour(self, side: int) -> int:
        """The map wraps round. Its very edge has an index of its own, one past the last."""
        return (self._index + side) % (1 << self._level) if side else self._index

    def _edge(self, offset: int) -> float:
        return edge_of(self._index + offset, self._limit, self._level)
