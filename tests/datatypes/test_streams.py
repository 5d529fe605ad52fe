import random

import pytest

from keydbpy.datatypes import listpack
from keydbpy.datatypes.streams import ids, nodes
from keydbpy.datatypes.streams.groups import Group
from keydbpy.datatypes.streams.id_map import IdMap
from keydbpy.datatypes.streams.ids import MAX_ID, MAX_PART
from keydbpy.datatypes.streams.stream import Stream
from shards import heap
from tests.support.elements import EDGES, damaged
from tests.support.twins import twin_of

pytestmark = pytest.mark.structure

TWIN = twin_of(nodes)
SHORT = [element for element in EDGES if len(element) < 200]


def any_fields(chance, elements):
    if chance.random() < 0.7:
        return [b"a", chance.choice(elements), b"7", chance.choice(elements)]
    return chance.choices(elements, k=2 * chance.randint(1, 3))


def described(node):
    found = []
    node.read(found, 0, MAX_ID, 999, False)
    return found and (
        found,
        node.length,
        node.base(),
        node.first_id(),
        node.top_id(),
        node.end_id(),
    )


def loaded(module, base, data):
    try:
        return described(module.load_node(base, data))
    except ValueError:
        return None


def test_a_stream_and_its_copies_agree_with_plain_lists_through_random_changes():
    chance = random.Random(1)
    stream, model, copies = Stream(), [], []
    for step in range(100, 3000):
        if chance.random() < 0.7:
            stream.append(step, [b"n", b"%d" % step], node_entries=5)
            model.append((step, [b"n", b"%d" % step]))
        low, high = sorted(step - chance.randrange(80) for _ in range(2))
        if chance.random() < 0.3:
            assert stream.delete(low) == (low in dict(model))
            model = [entry for entry in model if entry[0] != low]
        if chance.random() < 0.03:
            below = sum(entry_id < low for entry_id, _ in model)
            assert stream.count_below(low, len(model), whole_nodes=False) == below
            whole_nodes = chance.random() < 0.5
            removed = stream.trim(below, whole_nodes)
            assert below - 5 < removed <= below if whole_nodes else removed == below
            del model[:removed]
        if chance.random() < 0.05:
            stream, kept = chance.sample([stream, stream.copy()], 2)
            copies.append((kept, model.copy()))
        inside = [entry for entry in model if low <= entry[0] <= high]
        assert stream.between(low, high, 7) == inside[:7]
        assert stream.between_reversed(low, high, 7) == inside[::-1][:7]
        assert stream.get(high) == dict(model).get(high)
        assert stream.length() == len(model)
    for kept, entries in [*copies, (stream, model)]:
        assert kept.between(0, MAX_ID, 9999) == entries


def test_a_copy_shares_nothing_that_changes():
    stream = Stream()
    stream.append(1, [b"a", b"b"])
    group = stream.groups[b"g"] = Group(1)
    group.deliver([1], group.add_consumer(b"c", 5), 5, 1)
    twin = stream.copy()
    stream.delete(1)
    group.acknowledge(1)
    assert twin.between(0, MAX_ID, 9) == [(1, [b"a", b"b"])]
    assert twin.groups[b"g"].consumers[b"c"].pending.id_from(0) == 1


def test_neighbouring_entries_store_their_field_names_once():
    stream = Stream()
    for entry_id in (1, 2):
        stream.append(entry_id, [b"temperature", b"20"])
    assert [node.dump().count(b"temperature") for node in stream.nodes()] == [1]


@pytest.mark.parametrize("seed", range(3))
def test_a_node_does_as_its_twin_does(seed):
    chance = random.Random(seed)
    for _ in range(15):
        known = [chance.choice([1, MAX_PART, 2**100])]
        fields = any_fields(chance, EDGES)
        node, twin = nodes.new_node(known[0], fields), TWIN.new_node(known[0], fields)
        for _ in range(30):
            fields, limits = any_fields(chance, EDGES), chance.choices([0, 9, 4096], k=2)
            assert node.has_room(fields, *limits) == twin.has_room(fields, *limits)
            known.append(known[-1] + chance.choice([1, 2**63, 2**64 - 1, 2**120]))
            low, high = sorted(chance.choices(known, k=2))
            deleted, count = chance.choice([0, 0, 1, 2]), chance.randint(1, 9)
            reverse, reads = chance.random() < 0.5, [["earlier"], ["earlier"]]
            for each, found in zip((node, twin), reads, strict=True):
                each.append(known[-1], fields)
                each.delete(high, deleted)
                each.read(found, low, high, count, reverse)
            assert reads[0] == reads[1]
            assert (node.count_below(low), node.size()) == (twin.count_below(low), twin.size())
            assert described(node) == described(twin)
            node = chance.choice([node, node.copy(), nodes.load_node(known[0], node.dump())])
        assert node.dump() == twin.dump()


def test_a_damaged_node_is_refused_or_read_as_the_twin_reads_it():
    chance, refused = random.Random(1), 0
    for _ in range(3000):
        node = nodes.new_node(5, any_fields(chance, SHORT))
        for entry_id in (6, 7, 2**70):
            node.append(entry_id, any_fields(chance, SHORT))
        node.delete(6, 1)
        data = damaged(chance, node.dump())
        assert loaded(nodes, 5, data) == loaded(TWIN, 5, data)
        refused += loaded(nodes, 5, data) is None
    assert 500 < refused < 2500


@pytest.mark.parametrize(
    "items",
    [
        "2 0 1 a 0  2 0 0 x 4",
        "1 1 1 a 0  2 0 0 x 4",
        "1 0 0 0  2 0 0 3",
        "1 0 1 a 0  2 0 0 x 5",
        "1 0 1 a 0  2 0 -1 x 4",
        "1 0 1 a 0  0 0 0 0 4",
        "1 0 1 a 0  6 0 0 x 4",
        "1 0 9223372036854775807 a 0",
        "2 0 1 a 0  2 0 1 x 4  2 0 1 y 4",
    ],
)
def test_a_node_that_contradicts_itself_is_refused(items):
    assert loaded(nodes, 5, listpack.pack(b"1 0 1 a 0  2 0 0 x 4".split()))
    assert loaded(nodes, 5, listpack.pack(items.encode().split())) is None


@pytest.mark.compiled
def test_an_entry_that_there_is_no_memory_for_is_not_added():
    chance, stream, model = random.Random(1), Stream(), []
    for entry_id in range(1, 1000):
        fields = any_fields(chance, EDGES)
        heap.fail_after(chance.randrange(4))
        try:
            stream.append(entry_id, fields)
            model.append((entry_id, fields))
        except MemoryError:
            stream = stream.copy()
        finally:
            heap.fail_after(-1)
    assert stream.between(0, MAX_ID, 999) == model
    assert stream.length() == stream.entries_added == len(model) < 950


def test_ids_are_read_and_written_as_the_twin_does():
    twin, parts = twin_of(ids), [0, 9, 2**63, 10**19 - 1, 10**19, MAX_PART]
    texts = [b"", b"-", b"1", b"1-", b"-1", b"1-2-3", b"1-2\0", b"01-02", b"+1-2", b"1-2\n"]
    for ms in parts:
        for sequence in parts:
            entry_id = ids.make_id(ms, sequence)
            assert (entry_id, ids.split_id(entry_id)) == (ms << 64 | sequence, (ms, sequence))
            assert ids.format_id(entry_id) == b"%d-%d" % (ms, sequence)
            texts.append(ids.format_id(entry_id))
    assert [ids.plain_id(text) for text in texts] == [twin.plain_id(text) for text in texts]


def test_a_map_of_ids_and_its_copies_agree_with_dicts():
    chance, id_map, model, copies = random.Random(1), IdMap(), {}, []
    for step in range(12_000):
        entry_id = chance.choice([chance.randrange(1000), 1000 + step // 20, min(model, default=0)])
        if chance.random() < (0.1 if step // 3000 % 2 else 0.8):
            assert id_map.put(entry_id, step) == model.get(entry_id)
            model[entry_id] = step
        else:
            assert id_map.pop(entry_id) == model.pop(entry_id, None)
        probe = chance.randrange(1700)
        assert (id_map.size, id_map.get(probe)) == (len(model), model.get(probe))
        if step % 10 == 0:
            assert id_map.id_from(probe) == min([i for i in model if i >= probe], default=None)
            before = max([i for i in model if i <= probe], default=None)
            assert id_map.at_or_before(probe) == model.get(before)
        if step % 300 == 0:
            id_map, kept = chance.sample([id_map, id_map.copy()], 2)
            copies.append((kept, sorted(model.items())))
    for kept, items in copies:
        assert list(kept.items_from(0)) == items
        assert list(kept.items_from(500)) == [item for item in items if item[0] >= 500]
