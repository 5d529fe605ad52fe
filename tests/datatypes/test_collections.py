import random

import pytest

from keydbpy.datatypes import hashes, sets, sorted_sets
from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet


def names(count):
    return [b"m%d" % number for number in range(count)]


@pytest.mark.parametrize("distinct_scores", [1, 20, 10**6])
def test_a_sorted_set_of_many_blocks_agrees_with_sorting(distinct_scores):
    chance = random.Random(distinct_scores)
    pool = names(6000)
    model = {name: float(chance.randrange(distinct_scores)) for name in pool[:1100]}
    value = SortedSet(dict(model))
    for _ in range(8):
        for name in chance.sample(pool, 1200):
            if chance.random() < 0.8:
                score = float(chance.randrange(distinct_scores))
                assert value.add(name, score) == (name not in model)
                model[name] = score
            else:
                assert value.remove(name) == (model.pop(name, None) is not None)
            # Asking keeps the index of ranks alive, so that it is updated and not rebuilt.
            assert (value.rank(name) >= 0) == (name in model)
        order = sorted(model, key=lambda name: (model[name], name))
        start = chance.randrange(len(order) // 2)
        stop = start + chance.randrange(len(order) // 2)
        assert value.ranking.names(start, stop) == order[start:stop]
        value.remove_ranks(start, stop)
        gone = order[start:stop]
        del order[start:stop]
        for highest in (False, True):
            gone.append(order.pop(-highest))
            assert value.pop(highest) == (gone[-1], model[gone[-1]])
        for name in gone:
            del model[name]
        assert list(value.as_dict().items()) == [(name, model[name]) for name in order]
        for rank in chance.sample(range(len(order)), 10):
            score = model[order[rank]]
            assert (value.rank(order[rank]), value.score(order[rank])) == (rank, score)
            below = sum(other < score for other in model.values())
            assert value.ranking.count_below_score(score, False) == below
            if distinct_scores == 1:
                assert value.ranking.count_below_name(order[rank], True) == rank + 1


def test_a_hash_that_shrinks_keeps_its_order_and_gives_memory_back():
    model = {name: name + b"v" for name in names(5000)}
    value = Hash(dict(model))
    for name in random.Random(1).sample(list(model), 4900):
        assert value.remove(name)
        del model[name]
    assert list(value.as_dict().items()) == list(model.items())
    assert value.memory_usage() < 3 * Hash(model).memory_usage()


def test_a_scan_misses_nothing_when_its_set_is_packed_and_grows_between_calls():
    value = Set(names(300))
    staying = names(300)[::5]
    cursor, seen = value.scan(0, 200)
    assert cursor
    for name in set(names(300)) - set(staying):
        value.remove(name)
    value = sets.unpack(value.packed())
    for number in range(300):
        value.add(b"new%d" % number)
    while cursor:
        cursor, more = value.scan(cursor, 10)
        seen += more
    assert set(staying) <= set(seen)


@pytest.mark.parametrize(
    "module, build, contents",
    [
        (sets, Set, Set.members),
        (hashes, lambda members: Hash(dict.fromkeys(members, b"v")), Hash.flat),
        (sorted_sets, lambda members: SortedSet(dict.fromkeys(members, 0.1)), SortedSet.as_dict),
    ],
)
def test_only_a_small_collection_packs_and_it_unpacks_the_same(module, build, contents):
    value = build(names(64)[::-1])
    assert contents(module.unpack(value.packed())) == contents(value)
    assert build(names(65)).packed() is None
    assert build([b"x" * 65]).packed() is None
    value.set_member_deadline(b"m1", 5)
    assert value.packed() is None


def test_renewing_a_deadline_for_ever_leaves_only_the_last():
    value = Set([b"a", b"b"])
    value.set_member_deadline(b"b", 500)
    for when in range(1000, 2000):
        value.set_member_deadline(b"a", when)
    assert value.deadlines.take_due(1998, 10) == {b"b": 500}
    assert value.deadlines.take_due(1999, 10) == {b"a": 1999}
