"""A polygon whose sides are straight in longitude and latitude, and cross no date line."""

import math
from itertools import product
from typing import Final

from keydbpy.datatypes.geo.areas import distance
from keydbpy.datatypes.geo.grid import (
    FINEST,
    MAX_LATITUDE,
    MAX_LONGITUDE,
    cell_number,
    index_of,
    position_of,
)

# A search looks in at most so many cells along each axis.
_CELLS: Final = 4

Point = tuple[float, float]


class Polygon:
    """It answers a search as an `Area` does. Distances are from the mean of its corners."""

    def __init__(self, corners: list[Point]) -> None:
        self._sides: Final = list(zip(corners, corners[-1:] + corners[:-1], strict=True))
        self._centre: Final = _mean_on_sphere(corners)
        longitudes, latitudes = zip(*corners, strict=True)
        self._west, self._east = min(longitudes), max(longitudes)
        self._south, self._north = min(latitudes), max(latitudes)

    def distance_to(self, score: float) -> float | None:
        """None for a place outside: one with an even number of sides to its east."""
        x, y = position_of(score)
        if not (self._west <= x <= self._east and self._south <= y <= self._north):
            return None
        crossings = sum(
            min(y1, y2) <= y < max(y1, y2) and x < x1 + (x2 - x1) * (y - y1) / (y2 - y1)
            for (x1, y1), (x2, y2) in self._sides
        )
        return distance(*self._centre, x, y) if crossings % 2 else None

    def score_ranges(self) -> list[tuple[int, int]]:
        """Half-open ranges that hold every place inside."""
        for level in range(FINEST, -1, -1):
            columns = _span(self._west, self._east, MAX_LONGITUDE, level)
            rows = _span(self._south, self._north, MAX_LATITUDE, level)
            if max(len(columns), len(rows)) <= _CELLS:
                break
        shift = 2 * (FINEST - level)
        cells = sorted(cell_number(column, row) for column, row in product(columns, rows))
        return [(cell << shift, cell + 1 << shift) for cell in cells]


def _span(low: float, high: float, limit: float, level: int) -> range:
    return range(index_of(low, limit, level), index_of(high, limit, level) + 1)


def _mean_on_sphere(points: list[Point]) -> Point:
    angles = [(math.radians(longitude), math.radians(latitude)) for longitude, latitude in points]
    x = sum(math.cos(latitude) * math.cos(longitude) for longitude, latitude in angles)
    y = sum(math.cos(latitude) * math.sin(longitude) for longitude, latitude in angles)
    z = sum(math.sin(latitude) for _, latitude in angles)
    return math.degrees(math.atan2(y, x)), math.degrees(math.atan2(z, math.hypot(x, y)))
