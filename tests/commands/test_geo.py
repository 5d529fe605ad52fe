import random


def test_a_search_of_a_crowded_place_finds_what_redis_finds(r, start_redis):
    real = start_redis().client()
    chance = random.Random(1)
    places = []
    for number in range(2000):
        places += [chance.uniform(13, 13.1), chance.uniform(38, 38.1), number]
    replies = []
    for client in (r, real):
        client.geoadd("places", places)
        around = {"longitude": 13.05, "latitude": 38.05, "unit": "km", "withdist": True}
        circle = client.geosearch("places", radius=5, **around)
        box = client.geosearch("places", width=8, height=3, count=300, any=True, **around)
        replies.append((circle, box))
    assert replies[0] == replies[1]
    assert len(circle) > 1000


def test_a_polygon_may_span_the_map_and_have_a_notch(r):
    places = {"west": (-170, 10), "east": (170, -80), "notch": (0, 60), "pole": (100, 84.9)}
    r.geoadd("places", [part for name, point in places.items() for part in (*point, name)])
    corners = [-180, -85, 180, -85, 180, 85, 10, 85, 0, 0, -10, 85, -180, 85]
    found = r.execute_command("GEOSEARCHSTORE", "found", "places", "BYPOLYGON", 7, *corners)
    assert (found, set(r.zrange("found", 0, -1))) == (3, {b"west", b"east", b"pole"})
