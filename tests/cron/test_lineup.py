from random import Random

from keydbpy.cron.lineup import Lineup


def test_it_agrees_with_a_sorted_list_as_it_grows_to_many_blocks_and_drains():
    random, lineup, model = Random(1), Lineup(), []
    for arrival in range(6000):
        if not model or random.random() < (0.85 if arrival < 2000 else 0.3):
            place = (random.choice([arrival, random.randrange(2000)]), arrival, 0, 0, b"j", 1)
            lineup.add(place)
            model = sorted([*model, place])
        else:
            lineup.remove(model.pop(random.choice([0, random.randrange(len(model))])))
        count = random.choice([1, 5, 300, 10_000])
        assert (lineup.first(count), lineup.length) == (model[:count], len(model))
