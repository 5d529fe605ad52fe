import gc
import random
import weakref

import pytest

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.lists import List
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.keyspace.entries import KEEP_DEADLINE, POSITIONS, Account, Entries, position_of
from shards import heap

pytestmark = pytest.mark.structure
NAMES = [b"", b"k" * 255, b"k" * 256, b"k" * 70_000, *(b"%d" % number for number in range(2500))]


class Thing:
    def memory_usage(self):
        return 5000


def any_value(chance):
    size = chance.choice([0, 1, 32, 32, 33, 300] * 20 + [65_535, 65_536, 131_071, 131_072])
    return chance.choice(
        [chance.randbytes(min(size, 40)).ljust(size)] * 3 + [bytearray(9), Thing()]
    )


def any_time(chance):
    return chance.choice([-1, -1, -1, 0, 2**63 - 1, *(chance.randrange(9000) for _ in range(3))])


def facts_in(entries, key):
    if not entries.has(key):
        return None
    times = entries.deadline(key), entries.member_deadline(key)
    return [entries.stored(key), *times, entries.last_used(key), entries.note(key)]


def change(chance, entries, model, key, filling):
    """The model holds what `facts_in` gives, and changes only if the entries did."""
    deadline = chance.choice([KEEP_DEADLINE, any_time(chance), any_time(chance)])
    member_deadline = any_time(chance) if chance.random() < 0.2 else -1
    action = chance.randrange(8)
    if not filling and action:
        assert (entries.discard(key) is None) == (model.pop(key, None) is None)
        return
    if action < 5:
        value = any_value(chance)
        assert (entries.store(key, value, deadline, member_deadline) is None) == (key not in model)
        model.setdefault(key, [None, -1, -1, 0, 0])[0] = value
    elif action == 5:
        keeps = chance.random() < 0.5
        entries.store_deadlines(key, deadline, KEEP_DEADLINE if keeps else member_deadline)
        member_deadline = model[key][2] if keeps and key in model else member_deadline
    else:
        number = chance.randrange(2**32)
        (entries.touch if action == 6 else entries.set_note)(key, number)
        entries.measure(key)
        model.get(key, [])[3:] = [number, 0] if action == 6 else [0, number]
        return
    if key in model:
        model[key][1:3] = model[key][1] if deadline == KEEP_DEADLINE else deadline, member_deadline


def check_whole(entries, model):
    keys = entries.keys_in()
    assert {key: facts_in(entries, key) for key in keys} == model
    assert list(map(position_of, keys)) == sorted(map(position_of, model))
    timed = [key for key in keys if model[key][1] >= 0]
    assert entries.keys_in(0, POSITIONS, True) == timed
    assert (entries.size, entries.deadline_count) == (len(model), len(timed))
    assert entries.member_deadline_count == sum(facts[2] >= 0 for facts in model.values())
    assert all(entries.soonest <= when for it in model.values() for when in it[1:3] if when >= 0)


def sweep(entries, model, now):
    due = {key for key, facts in model.items() if any(0 <= when < now for when in facts[1:3])}
    while entries.soonest < now:
        found = entries.due(now, 50)
        assert len(found) <= 50
        for key in found:
            assert entries.is_past(key, now) == (0 <= model.pop(key)[1] < now)
            due.remove(key)
            entries.discard(key)
    assert not due


@pytest.mark.parametrize("seed", range(4))
def test_entries_hold_what_a_dict_would_as_they_grow_shrink_and_expire(seed):
    chance, entries, model, account = random.Random(seed), Entries(), {}, Account()
    entries.charge_to(account)
    # One seed brings keys in the order of their positions, as a snapshot's come.
    in_order = sorted(NAMES, key=position_of)
    for step in range(1, 24_000):
        key = chance.choice(NAMES) if seed else in_order[step % len(NAMES)]
        change(chance, entries, model, key, step // 6000 % 2 == 0)
        assert facts_in(entries, key) == model.get(key)
        if step % 1000 == 0:
            sweep(entries, model, chance.randrange(3000))
            check_whole(entries, model)
            assert sum(map(entries.measure, model)) == entries.memory == account.memory
    for key in model:
        entries.discard(key)
    assert (entries.size, entries.memory, entries.keys_in()) == (0, 0, [])


def test_marked_keys_are_found_in_pages_however_the_table_has_grown_and_shrunk():
    chance, entries, marked = random.Random(1), Entries(), set()
    for step in range(1, 16_000):
        key = chance.choice(NAMES)
        if step // 4000 % 2 and chance.random() < 0.9:
            entries.discard(key)
            marked.discard(key)
        else:
            entries.store(key, any_value(chance), any_time(chance), -1)
            if chance.random() < 0.1:
                mark = chance.random() < 0.5
                entries.set_mark(key, mark)
                (marked.add if mark else marked.discard)(key)
        assert entries.is_marked(key) == (key in marked)
        if step % 1000 == 0:
            found, start = [], 0
            while page := entries.marked_keys(start, 7):
                found += page
                start = position_of(page[-1]) + 1
            assert sorted(found) == sorted(marked)


@pytest.mark.parametrize("seed", range(3))
def test_a_walk_meets_each_lasting_key_once_in_steps_of_the_size_asked_for(seed):
    chance, entries = random.Random(seed), Entries()
    lasting, passing = NAMES[:300], NAMES[300:]
    for key in lasting:
        entries.store(key, b"", -1, -1)
    met, start = [], 0
    while start < POSITIONS:
        count = chance.randrange(1, 40)
        stop = entries.stop_after(start, count)
        page = entries.keys_in(start, stop)
        assert len(page) >= count or stop == POSITIONS
        assert len(set(map(position_of, page))) <= count
        met, start, adding = met + page, stop, chance.random() < 0.5
        for key in chance.sample(passing, 1000):
            entries.store(key, b"", -1, -1) if adding else entries.discard(key)
    assert len(met) == len(set(met))
    assert set(met) >= set(lasting)


def test_keys_that_share_a_position_stay_apart_and_are_walked_together():
    first_at, entries = {}, Entries()
    keys = (b"%d" % number for number in range(10**7))
    second = next(key for key in keys if first_at.setdefault(position_of(key), key) != key)
    pair = [first_at[position_of(second)], second]
    for key in pair:
        entries.store(key, key, -1, -1)
    assert sorted(entries.keys_in(0, entries.stop_after(0, 1))) == sorted(pair)
    entries.discard(second)
    assert list(map(entries.stored, pair)) == [pair[0], None]


@pytest.mark.compiled
def test_a_change_that_finds_no_memory_changes_nothing_and_leaks_nothing():
    gc.collect()
    chance, entries, model, failures = random.Random(0), Entries(), {}, 0
    before = heap.allocated_bytes()
    for step in range(30_000):
        key = chance.choice(NAMES)
        heap.fail_after(chance.randrange(6))
        try:
            change(chance, entries, model, key, step < 20_000)
        except MemoryError:
            failures += 1
        finally:
            heap.fail_after(-1)
        assert facts_in(entries, key) == model.get(key)
    check_whole(entries, model)
    assert failures > 1000
    del entries
    assert heap.allocated_bytes() == before


def test_the_mean_deadline_follows_the_keys():
    entries = Entries()
    for key, deadline in ((b"a", 4 * 10**12 + 1), (b"b", 2 * 10**12 + 999), (b"c", -1)):
        entries.store(key, b"", deadline, -1)
    assert entries.mean_deadline == 3 * 10**12 + 500
    entries.discard(b"a")
    assert entries.mean_deadline == 2 * 10**12 + 999


def test_a_string_that_was_read_does_not_change_with_its_key():
    entries = Entries()
    entries.store(b"", b"old", -1, -1)
    read = entries.stored(b"")
    entries.store(b"", b"new", -1, -1)
    assert (read, entries.stored(b"")) == (b"old", b"new")


@pytest.mark.parametrize(
    "drop",
    [
        lambda held: held[0].store(b"key", b"string", -1, -1),
        lambda held: held[0].store(b"key", Thing(), 5, -1),
        lambda held: held[0].discard(b"key"),
        lambda held: list(iter(held[0].abandon_some, False)),
        lambda held: held.clear(),
    ],
    ids=["replaced by a string", "replaced", "discarded", "abandoned", "dropped"],
)
def test_a_value_is_freed_when_it_goes(drop):
    held, thing = [Entries()], Thing()
    for key in NAMES:
        held[0].store(key, b"", -1, -1)
    held[0].store(b"key", thing, -1, -1)
    held[0].store_deadlines(b"key", 5, KEEP_DEADLINE)
    alive = weakref.ref(thing)
    del thing
    assert alive() is not None
    drop(held)
    assert alive() is None


def test_a_cycle_through_a_value_can_be_collected():
    thing = Thing()
    thing.entries = Entries()
    thing.entries.store(b"key", thing, -1, -1)
    alive = weakref.ref(thing)
    del thing
    gc.collect()
    assert alive() is None


def contents_of(value):
    if isinstance(value, List):
        return value.elements()
    return value if isinstance(value, bytes) else sorted(value.members())


@pytest.mark.parametrize("seed", range(3))
def test_small_collections_are_the_same_whether_or_not_anyone_holds_them(seed):
    before = heap.allocated_bytes()
    chance, entries, model, held = random.Random(seed), Entries(), {}, {}
    for step in range(12_000):
        key, action = chance.choice(NAMES[:40]), chance.randrange(40)
        member = b"%05d" % step + b"x" * chance.choice([0] * 30 + [200, 70_000])
        if action == 0:
            entries.discard(key)
            model.pop(key, None)
            held.pop(key, None)
        elif action == 1 or key not in model:
            kind = chance.choice([bytes, Hash, List, Set, SortedSet])
            entries.store(key, kind(), any_time(chance), -1)
            model[key] = kind, b"" if kind is bytes else []
            held.pop(key, None)
        elif action < 6:
            entries.store_deadlines(key, any_time(chance), KEEP_DEADLINE)
            entries.measure(key)
        elif action < 9:
            held[key] = entries.stored(key)
        elif action < 14:
            held.pop(key, None)
        elif (kind := model[key][0]) is not bytes:
            value = held[key] if key in held else entries.stored(key)
            if kind is List:
                value.push([member], 0, False)
            else:
                value.put(member, {Hash: b"v", Set: None, SortedSet: 1.5}[kind])
            model[key][1].append(member)
            del value
        if key in model and step % 5 == 0:
            assert (type(entries.stored(key)), contents_of(entries.stored(key))) == model[key]
    del entries, held
    assert heap.allocated_bytes() <= before
