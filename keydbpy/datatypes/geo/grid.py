"""Geohashes. At level n the map is a grid of 2^n columns and rows, and a cell's number is their
bits interleaved. A place's score is its cell at level 26, so any cell is a range of scores.
"""

import math
from typing import Final

FINEST: Final = 26
MAX_LONGITUDE: Final = 180.0
# Where the square Web Mercator map ends.
MAX_LATITUDE: Final = 85.05112878

_ALPHABET: Final = b"0123456789bcdefghjkmnpqrstuvwxyz"


def is_on_map(longitude: float, latitude: float) -> bool:
    return abs(longitude) <= MAX_LONGITUDE and abs(latitude) <= MAX_LATITUDE


def index_of(degrees: float, limit: float, level: int) -> int:
    """The column or row, on an axis from `-limit` to `limit`."""
    return int((degrees + limit) / (2 * limit) * (1 << level))


def edge_of(index: int, limit: float, level: int) -> float:
    """Where a column or row begins."""
    return index / (1 << level) * (2 * limit) - limit


def cell_number(column: int, row: int) -> int:
    return _spread(column) << 1 | _spread(row)


def score_of(longitude: float, latitude: float, latitude_limit: float = MAX_LATITUDE) -> int:
    column = index_of(longitude, MAX_LONGITUDE, FINEST)
    return cell_number(column, index_of(latitude, latitude_limit, FINEST))


def position_of(score: float) -> tuple[float, float]:
    """The longitude and latitude of its cell's centre. Any score gives a place on the map."""
    return longitude_of(score), latitude_of(score)


def longitude_of(score: float) -> float:
    return _centre(_gather(_bits_of(score) >> 1), MAX_LONGITUDE)


def latitude_of(score: float) -> float:
    return _centre(_gather(_bits_of(score)), MAX_LATITUDE)


def standard_geohash(score: float) -> bytes:
    """Eleven characters, on the usual grid that reaches the poles. Ten are significant."""
    longitude, latitude = position_of(score)
    number = score_of(longitude, latitude, 90.0)
    return bytes([_ALPHABET[number >> shift & 31] for shift in range(47, 0, -5)]) + b"0"


def _bits_of(score: float) -> int:
    """The lowest 64 bits of its whole part."""
    if 0 <= score < 1e18:
        return int(score)
    wide = int(score) if math.isfinite(score) else 0
    return wide % 18446744073709551616


def _centre(index: int, limit: float) -> float:
    return min((edge_of(index, limit, FINEST) + edge_of(index + 1, limit, FINEST)) / 2, limit)


def _spread(number: int) -> int:
    number = (number | number << 16) & 0x0000FFFF0000FFFF
    number = (number | number << 8) & 0x00FF00FF00FF00FF
    number = (number | number << 4) & 0x0F0F0F0F0F0F0F0F
    number = (number | number << 2) & 0x3333333333333333
    return (number | number << 1) & 0x5555555555555555


def _gather(number: int) -> int:
    """Every other bit, from the lowest."""
    gathered = 0
    for bit in range(32):
        gathered |= (number >> 2 * bit & 1) << bit
    return gathered
