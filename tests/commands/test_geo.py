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
