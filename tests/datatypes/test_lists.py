import random

import pytest

from keydbpy.datatypes import lists
from keydbpy.datatypes.lists import List
from keydbpy.persistence.rdb.output import write_string
from shards import heap
from tests.support.elements import EDGES
from tests.support.twins import twin_of

pytestmark = pytest.mark.structure

EVERYTHING = 2**63 - 1


def any_element(chance):
    if chance.random() < 0.03:
        return chance.choice(EDGES)
    return bytes([chance.randrange(48, 52)]) * chance.choice([1, 5, 40, 300, 1500])


def any_change(chance, model):
    """What to call on a list, with which arguments, its result, and the elements after it."""
    left, element, size = chance.random() < 0.5, any_element(chance), len(model)
    index, count = chance.randrange(size or 1), chance.choice([1, 2, 9, 40])
    kind = chance.choices(range(7), [5, 2, 1, 4, 4, 1, 2])[0] if model else 0
    if kind == 0:
        new = [any_element(chance) for _ in range(count)]
        return (
            "push",
            ([b"skipped", *new], 1, left),
            None,
            new[::-1] + model if left else model + new,
        )
    if kind == 1:
        return "pop", (left,), model[0 if left else -1], model[1:] if left else model[:-1]
    if kind == 2:
        taken = (model if left else model[::-1])[:count]
        return "pop_many", (count, left), taken, model[count:] if left else model[:-count]
    if kind == 3:
        index += left
        return "insert", (index, element), None, model[:index] + [element] + model[index:]
    if kind == 4:
        return "replace", (index, element), None, model[:index] + [element] + model[index + 1 :]
    if kind == 5:
        start, stop = index // 3, size - chance.randrange(size - index // 3 + 1) // 2
        return "keep", (start, stop), None, model[start:stop]
    gone = matches(model, element, left)[:count]
    kept = [other for at, other in enumerate(model) if at not in gone]
    return "remove", (element, left, count), len(gone), kept


def matches(model, element, from_left):
    return [at for at, other in enumerate(model) if other == element][:: 1 if from_left else -1]


@pytest.mark.parametrize("seed", range(6))
def test_a_list_and_its_copies_each_agree_with_a_plain_one(seed):
    chance, held = random.Random(seed), heap.allocated_bytes()
    pairs = [[List(), []] for _ in range(3)]
    for _ in range(1200):
        pair = chance.choice(pairs)
        if chance.random() < 0.05:
            value, model = chance.choice(pairs)
            pair[:] = value.copy(), model
        method, args, result, pair[1] = any_change(chance, pair[1])
        assert getattr(pair[0], method)(*args) == result
        for value, model in pairs:
            assert (value.length(), value.elements()) == (len(model), model)
        value, model = pair
        start, stop = sorted(chance.choices(range(len(model) + 1), k=2))
        assert value.between(start, stop) == model[start:stop]
        assert start == stop or value.at(start) == model[start]
        element, from_left = any_element(chance), chance.random() < 0.5
        near = range(stop) if from_left else range(len(model) - stop, len(model))
        expected = [at for at in matches(model, element, from_left) if at in near][1:4]
        assert value.positions_of(element, from_left, 1, 3, stop) == expected
    del pairs, pair, value
    assert heap.allocated_bytes() <= held


@pytest.mark.compiled
def test_a_change_that_runs_out_of_memory_changes_nothing():
    chance, value, model, failures = random.Random(1), List(), [], 0
    for _ in range(3000):
        method, args, _, after = any_change(chance, model)
        shared, before = value.copy() if chance.random() < 0.5 else List(model), model
        heap.fail_after(chance.randrange(4))
        try:
            getattr(value, method)(*args)
            model = after
        except MemoryError:
            failures += 1
        finally:
            heap.fail_after(-1)
        assert (value.elements(), shared.elements()) == (model, before)
    assert failures > 100


@pytest.mark.parametrize("left", [True, False])
def test_a_queue_keeps_its_order_and_gives_its_memory_back(left):
    value, elements = List(), [b"%0200d" % number for number in range(5000)]
    for _ in range(3):
        value.push(elements, 0, left)
        full = value.memory_usage()
        assert value.pop_many(4990, not left) == elements[:4990]
        assert value.memory_usage() < full / 50
        assert value.pop_many(EVERYTHING, not left) == elements[4990:]


def test_strings_are_taken_from_an_rdb_as_the_twin_takes_them():
    chance, twin_class = random.Random(1), twin_of(lists).List
    for _ in range(1000):
        out, elements = bytearray(), [any_element(chance) for _ in range(5)]
        for element in elements:
            write_string(out, element)
        data, count = bytes(out[: chance.randrange(2 * len(out))]), chance.randrange(7)
        for start in (0, chance.randrange(len(out))):
            value, twin = List(), twin_class()
            assert value.push_prefixed(data, start, count) == twin.push_prefixed(data, start, count)
            assert value.elements() == twin.elements()
            assert start or value.elements() == elements[: value.length()]


def test_an_index_outside_the_list_is_refused():
    value = List([b"a"])
    for refused in (
        lambda: value.at(1),
        lambda: value.at(-1),
        lambda: value.between(0, 2),
        lambda: value.insert(2, b"b"),
        lambda: value.replace(1, b"b"),
        lambda: value.keep(1, 0),
        lambda: List().pop(True),
        lambda: List().pop(False),
    ):
        with pytest.raises(IndexError):
            refused()
    assert value.elements() == [b"a"]
