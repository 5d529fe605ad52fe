"""Coordinates, units and distances in arguments and replies."""

from typing import Final

from keydbpy.datatypes.geo.grid import is_on_map
from keydbpy.protocol.numbers import double
from keydbpy.protocol.replies import CommandError, Decimal, Reply

UNIT_SYNTAX: Final = "M|KM|FT|MI"

_METRES: Final = {b"M": 1.0, b"KM": 1000.0, b"FT": 0.3048, b"MI": 1609.34}


def parse_position(longitude_text: bytes, latitude_text: bytes) -> tuple[float, float]:
    longitude, latitude = double(longitude_text), double(latitude_text)
    if not is_on_map(longitude, latitude):
        raise CommandError(f"ERR invalid longitude,latitude pair {longitude:f},{latitude:f}")
    return longitude, latitude


def parse_unit(text: bytes) -> float:
    """Its length in metres."""
    metres = _METRES.get(text.upper())
    if metres is None:
        raise CommandError("ERR unsupported unit provided. please use M, KM, FT, MI")
    return metres


def distance_reply(length: float) -> bytes:
    return b"%d.%04d" % divmod(round(length * 10_000), 10_000)


def position_reply(position: tuple[float, float]) -> Reply:
    return [Decimal((b"%.17f" % degrees).rstrip(b"0").rstrip(b".")) for degrees in position]
