import random

from keydbpy.datatypes.geo.areas import Area
from keydbpy.datatypes.geo.grid import MAX_LATITUDE, position_of, score_of, standard_geohash


def test_a_known_place_has_its_usual_geohash():
    assert standard_geohash(float(score_of(10.40744, 57.64911))) == b"u4pruydqqv0"


def test_a_search_looks_in_every_cell_that_its_area_touches():
    chance = random.Random(1)
    inside = 0
    for _ in range(1500):
        longitude = chance.choice([chance.uniform(-180, 180), 179.99, -180.0])
        latitude = chance.choice([chance.uniform(-85, 85), chance.uniform(78, 85), -85.0])
        east = 10 ** chance.uniform(1, 7)
        is_round = chance.random() < 0.5
        north = east if is_round else east * chance.uniform(0.1, 3)
        area = Area((longitude, latitude), east, north, is_round)
        ranges = area.score_ranges()
        for _ in range(20):
            x = (longitude + chance.uniform(-1, 1) * east / chance.choice([1e4, 1e5]) + 180) % 360
            y = latitude + chance.uniform(-1, 1) * north / 1e5
            score = score_of(x - 180, max(min(y, MAX_LATITUDE - 1e-6), -MAX_LATITUDE))
            if area.distance_inside(*position_of(float(score))) is not None:
                inside += 1
                assert any(low <= score < high for low, high in ranges), (longitude, latitude, east)
    assert inside > 5000
