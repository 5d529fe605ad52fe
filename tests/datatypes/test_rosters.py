"""Hashes, sets and sorted sets against plain dicts. Compiled, these drive the packed pages."""

import gc
import math
import random
import sys
import threading
from bisect import bisect_left, bisect_right
from collections import Counter

import pytest

from keydbpy.datatypes.hashes import Hash, hash_of
from keydbpy.datatypes.member_deadlines import deadline_of, due_members, set_member_deadline
from keydbpy.datatypes.roster import BATCH
from keydbpy.datatypes.sets import Set, set_of
from keydbpy.datatypes.sorted_sets import SortedSet, sorted_set_of
from shards import heap
from tests.support.manual_engine import ManualEngine
from tests.support.servers import wait_for

pytestmark = pytest.mark.structure
ODD_TEXTS = [b"", b"0", b"00", b"-1", b"255", b"256", b"9" * 19, b"9" * 20, b"\0", b"\xff" * 127]
ODD_SCORES = [0.0, -1.0, 0.5, 255.0, 256.0, 2.0**53 - 1, 2.0**53, 1e300, math.inf, -math.inf]


def names(count):
    return [b"m%d" % number for number in range(count)]


def texts(chance, count):
    """Of every form that a page has: short, integer and long."""
    forms = [b"m%d", b"m%d", b"%d", b"%0128d"]
    return ODD_TEXTS + [chance.choice(forms) % number for number in range(1000, 1000 + count)]


def something_held(kind, chance, pool):
    if kind is SortedSet:
        return chance.choice(
            [chance.choice(ODD_SCORES), float(chance.randrange(50)), chance.random()]
        )
    return chance.choice(pool) if kind is Hash else None


def in_order(model):
    return sorted(model, key=lambda member: (model[member], member))


def assert_same(value, model):
    assert value.length() == len(model) == len(value.members())
    assert dict(value.walk()) == model
    assert all(value.contains(name) and value.held_by(name) == model[name] for name in model)
    if isinstance(value, SortedSet):
        assert value.members() == in_order(model)


@pytest.mark.parametrize("kind", [Hash, Set, SortedSet])
@pytest.mark.parametrize("size", [20, 700, 12_000])
def test_it_and_its_copies_agree_with_dicts_while_they_grow_and_shrink(kind, size):
    chance = random.Random(size)
    pool = texts(chance, size)
    pairs = [(kind(), {})]
    for share_of_puts in (1.0, 0.9, 0.5, 0.0, 0.0, 0.0, 0.7):
        value, model = pairs[-1]
        for member in chance.sample(pool, len(pool) * 3 // 4):
            if chance.random() < share_of_puts:
                held = something_held(kind, chance, pool)
                assert value.put(member, held) == (member not in model)
                model[member] = held
            else:
                assert value.remove(member) == (member in model)
                model.pop(member, None)
                assert not value.contains(member)
        pairs.insert(chance.randrange(2) + len(pairs) - 1, (value.copy(), dict(model)))
    for value, model in pairs:
        assert_same(value, model)
        assert value.remove_all(pool + pool[:5]) == len(model)
        assert_same(value, {})


@pytest.mark.parametrize("distinct_scores", [1, 20, 10**6])
@pytest.mark.parametrize("size", [100, 20_000])
def test_ranks_and_stretches_agree_with_sorting(distinct_scores, size):
    chance = random.Random(distinct_scores)
    pool = texts(chance, size)
    value, model = SortedSet(), {}
    for _ in range(4):
        for name in chance.sample(pool, size * 3 // 4):
            score = float(chance.randrange(distinct_scores))
            assert value.add(name, score) == model.get(name)
            model[name] = score
        before = value.copy(), dict(model)
        order = in_order(model)
        start = chance.randrange(len(order) // 2)
        stop = start + chance.randrange(len(order) // 2)
        assert value.between(start, stop, False, False) == order[start:stop]
        scored = [item for name in order[start:stop][::-1] for item in (name, model[name])]
        assert value.between(start, stop, True, True) == scored
        value.remove_ranks(start, stop)
        gone = order[start:stop]
        del order[start:stop]
        for highest in (False, True):
            gone.append(order.pop(-highest))
            assert value.pop(1, highest) == [gone[-1], model[gone[-1]]]
        for name in gone:
            del model[name]
        assert value.rank(gone[0]) == -1
        scores = [model[name] for name in order]
        for rank in chance.choices(range(len(order)), k=100):
            assert value.rank(order[rank]) == rank
            assert value.count_below_score(scores[rank], False) == bisect_left(scores, scores[rank])
            assert value.count_below_score(scores[rank], True) == bisect_right(scores, scores[rank])
            if distinct_scores == 1:
                assert value.count_below_name(order[rank], False) == rank
                assert value.count_below_name(order[rank], True) == rank + 1
    assert_same(value, model)
    assert_same(*before)


def batches_of(pairs):
    for start in range(0, len(pairs), BATCH):
        yield [it for pair in pairs[start : start + BATCH] for it in pair if it is not None]


@pytest.mark.parametrize("kind", [Hash, Set, SortedSet])
def test_one_that_was_loaded_is_like_one_that_grew(kind):
    chance = random.Random(1)
    pool = texts(chance, 5000)
    model = {member: something_held(kind, chance, pool) for member in pool[:4000]}
    value, repeating = kind(), kind()
    value.load(batches_of(list(model.items())), kind is not Set)
    assert_same(value, model)
    repeating.load(batches_of(2 * list(model.items())), kind is not Set)
    assert repeating.length() == len(model)
    for member in pool[1000:]:
        if member in model:
            assert value.remove(member)
            del model[member]
        else:
            model[member] = something_held(kind, chance, pool)
            assert value.put(member, model[member])
    assert_same(value, model)


@pytest.mark.compiled
@pytest.mark.parametrize("kind", [Hash, Set, SortedSet])
def test_a_load_that_finds_no_memory_leaks_nothing(kind):
    chance, before, failures = random.Random(1), heap.allocated_bytes(), 0
    pool = texts(chance, 600)
    pairs = [(member, something_held(kind, chance, pool)) for member in pool]
    for allocations in range(0, 1500, 7):
        heap.fail_after(allocations)
        try:
            kind().load(batches_of(pairs), kind is not Set)
        except MemoryError:
            failures += 1
        heap.fail_after(-1)
    assert failures > 50
    wait_for(lambda: heap.allocated_bytes() <= before, "the blocks to be freed")


def test_a_small_hash_keeps_the_order_of_insertion():
    fields = texts(random.Random(1), 500)
    value = hash_of([item for field in fields for item in (field, b"1")])
    value.put(fields[3], b"x" * 1000)
    value.remove(fields.pop(5))
    assert value.members() == fields


def test_a_hash_that_shrinks_gives_memory_back():
    value = hash_of([item for name in names(20_000) for item in (name, name)])
    full = value.memory_usage()
    value.remove_all(names(19_900))
    assert value.memory_usage() < full / 4


@pytest.mark.parametrize("seed", range(4))
def test_a_scan_misses_nothing_while_its_set_grows_and_shrinks(seed):
    chance = random.Random(seed)
    staying, passing = names(300), [b"p%d" % number for number in range(4000)]
    value = set_of(passing[:1000] + staying)
    cursor, seen = value.scan(0, 10)
    while cursor:
        value.remove_all(passing)
        for name in passing[: chance.choice([0, 100, 1000, 4000])]:
            value.put(name, None)
        cursor, more = value.scan(cursor, 50)
        assert len(more) < 100
        seen += more
    assert set(staying) <= set(seen)


def test_a_scan_of_a_set_at_rest_gives_each_member_once():
    value = set_of(names(3000))
    cursor, seen = value.scan(0, 1)
    while cursor:
        cursor, more = value.scan(cursor, 1)
        seen += more
    assert sorted(seen) == sorted(names(3000))


@pytest.mark.parametrize("size", [10, 1000])
def test_random_picks_favour_no_member(size):
    value = set_of(names(size))
    picks = Counter(value.random_member() for _ in range(size * 200))
    assert len(picks) == size
    assert 100 < min(picks.values()) <= max(picks.values()) < 320


def test_renewing_a_deadline_for_ever_leaves_only_the_last():
    value = set_of([b"a", b"b"])
    set_member_deadline(value, b"b", 500)
    for when in range(1000, 2000):
        set_member_deadline(value, b"a", when)
    assert due_members(value, 1998, 10) == [b"b"]
    assert due_members(value, 1999, 10) == [b"b", b"a"]


def test_deadlines_outlast_growth_and_copying_and_go_with_their_members():
    value = sorted_set_of([(b"a", 1.0), (b"b", 2.0)])
    set_member_deadline(value, b"a", 500)
    set_member_deadline(value, b"b", 600)
    for name in names(1000):
        value.add(name, 3.0)
    copy = value.copy()
    value.pop(1, False)
    assert (deadline_of(value, b"a"), deadline_of(value, b"b")) == (-1, 600)
    assert (deadline_of(copy, b"a"), copy.member_deadline) == (500, 500)


def test_a_copy_is_read_by_another_thread_while_its_original_changes():
    value = sorted_set_of((name, 1.0) for name in names(10_000))
    sums = []
    for score in (2.0, 3.0, 4.0):
        reader = threading.Thread(
            target=lambda copy: sums.append(sum(held for _, held in copy.walk())),
            args=(value.copy(),),
        )
        reader.start()
        for name in names(10_000):
            value.add(name, score)
        reader.join()
    assert sums == [10_000, 20_000, 30_000]


@pytest.mark.compiled
@pytest.mark.parametrize("kind", [Hash, Set, SortedSet])
def test_a_change_that_finds_no_memory_changes_nothing_and_nothing_leaks(kind):
    gc.collect()
    allocated = heap.allocated_bytes()
    chance = random.Random(1)
    pool = texts(chance, 9000)
    value, model, failures = kind(), {}, 0
    for step in range(30_000):
        members = chance.sample(pool, 3)
        held = something_held(kind, chance, pool)
        copy = value.copy() if step % 3 == 0 else None
        heap.fail_after(chance.randrange(8))
        try:
            if step < 20_000:
                value.put(members[0], held)
                model[members[0]] = held
            else:
                value.remove_all(members)
                for member in members:
                    model.pop(member, None)
        except MemoryError:
            failures += 1
        finally:
            heap.fail_after(-1)
        assert value.length() == len(model)
    assert failures > 1000
    assert_same(value, model)
    del value, copy
    wait_for(lambda: heap.allocated_bytes() <= allocated, "the pages to be freed")


@pytest.mark.compiled
@pytest.mark.parametrize("add", ["HSET", "SADD", "ZADD"])
def test_a_command_with_many_members_adds_all_or_none(add):
    run = ManualEngine()
    run(f"{add} k 1 a 2 b")
    before = run("DUMP k")
    command = f"{add} k " + " ".join(f"{number} {'x' * 200}{number}" for number in range(1, 9))
    heap.fail_after(5)
    try:
        run(command)
    except MemoryError:
        pass
    finally:
        heap.fail_after(-1)
    assert run("DUMP k") == before


@pytest.mark.compiled
@pytest.mark.parametrize("kind", [Hash, Set, SortedSet])
def test_a_stored_collection_is_a_header_and_two_words(kind):
    assert sys.getsizeof(kind()) == object.__basicsize__ + 16
