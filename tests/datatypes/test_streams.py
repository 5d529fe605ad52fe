import random

from keydbpy.datatypes.streams import MAX_ID, Group, Stream


def test_a_stream_agrees_with_a_plain_list_through_random_changes():
    chance = random.Random(1)
    stream, model = Stream(), []
    for step in range(1, 3000):
        if chance.random() < 0.7:
            stream.append(step, [b"n", b"%d" % step], block_entries=5)
            model.append((step, (b"n", b"%d" % step)))
        low, high = sorted(step - chance.randrange(80) for _ in range(2))
        if chance.random() < 0.3:
            assert stream.delete(low) == (low in dict(model))
            model = [entry for entry in model if entry[0] != low]
        if chance.random() < 0.03:
            below = sum(entry_id < low for entry_id, _ in model)
            assert stream.count_below(low, len(model), whole_blocks=False) == below
            whole_blocks = chance.random() < 0.5
            removed = stream.trim(below, whole_blocks)
            assert below - 5 < removed <= below if whole_blocks else removed == below
            del model[:removed]
        inside = [entry for entry in model if low <= entry[0] <= high]
        assert stream.between(low, high, 7) == inside[:7]
        assert stream.between_reversed(low, high, 7) == inside[::-1][:7]
        assert stream.get(high) == dict(model).get(high)
        assert stream.length() == len(model)
    assert list(stream.entries()) == model


def test_a_copy_shares_nothing_that_changes():
    stream = Stream()
    stream.append(1, [b"a", b"b"])
    group = stream.groups[b"g"] = Group(1)
    group.deliver(1, group.add_consumer(b"c", 5), 5, 1)
    twin = stream.copy()
    stream.delete(1)
    group.acknowledge(1)
    assert twin.between(0, MAX_ID, 9) == [(1, (b"a", b"b"))]
    assert list(twin.groups[b"g"].consumers[b"c"].pending_ids) == [1]


def test_neighbouring_entries_store_their_field_names_once():
    stream = Stream()
    for entry_id in (1, 2):
        stream.append(entry_id, [bytes(bytearray(b"temperature")), b"20"])
    assert stream.get(1)[0] is stream.get(2)[0]
