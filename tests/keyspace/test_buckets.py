import gc
import random
import weakref

import pytest

from keydbpy.keyspace.buckets import BUCKETS, Buckets, bucket_of

# Enough keys of one bucket to make it grow, wrap round and shrink.
CROWD = [key for key in (b"%d" % number for number in range(200_000)) if bucket_of(key) == 7]


class Thing:
    pass


def any_value(chance):
    size = chance.choice([0, 1, 32, 32, 256, 257])
    return chance.choice([chance.randbytes(size)] * 3 + [bytearray(size), Thing()])


@pytest.mark.parametrize("seed", range(4))
def test_a_bucket_holds_what_a_dict_would_as_it_grows_and_shrinks(seed):
    chance, buckets, model, times = random.Random(seed), Buckets(), {}, {}
    for step in range(1, 12_000):
        key = chance.choice(CROWD)
        filling = step // 2000 % 2 == 0
        if chance.random() < (0.9 if filling else 0.02):
            value = any_value(chance)
            assert (buckets.put(7, key, value) is None) == (key not in model)
            model[key] = value
        else:
            old, expected = buckets.pop(7, key), model.pop(key, None)
            assert old is expected or (type(old) is bytes and type(expected) is bytes)
            times.pop(key, None)
        key = chance.choice(CROWD)
        for step in range(2):
            buckets.prefetch(key, step)
        assert (buckets.get(7, key), buckets.has(7, key)) == (model.get(key), key in model)
        assert buckets.last_used(7, key) == times.get(key, 0)
        buckets.touch(7, key, step)
        times |= {key: step} if key in model else {}
        if step % 100 == 0:
            assert buckets.entries(7) == model
            assert sorted(buckets.keys(7)) == sorted(model)
            assert buckets.size_of(7) == len(model)


def test_a_string_that_was_read_does_not_change_with_its_key():
    buckets, bucket = Buckets(), bucket_of(b"")
    buckets.put(bucket, b"", b"old")
    read = buckets.get(bucket, b"")
    buckets.put(bucket, b"", b"new")
    assert (read, buckets.get(bucket, b"")) == (b"old", b"new")


@pytest.mark.parametrize(
    "drop",
    [
        lambda held, key: held[0].put(7, key, b"string"),
        lambda held, key: held[0].pop(7, key),
        lambda held, key: held[0].clear(7),
        lambda held, key: held.clear(),
    ],
    ids=["replaced", "popped", "cleared", "dropped"],
)
def test_a_value_is_freed_when_it_goes(drop):
    held, thing = [Buckets()], Thing()
    held[0].put(7, CROWD[0], thing)
    alive = weakref.ref(thing)
    del thing
    assert alive() is not None
    drop(held, CROWD[0])
    assert alive() is None


def test_a_cycle_through_a_value_can_be_collected():
    thing = Thing()
    thing.buckets = Buckets()
    thing.buckets.put(7, CROWD[0], thing)
    alive = weakref.ref(thing)
    del thing
    gc.collect()
    assert alive() is None


def test_a_bucket_that_does_not_exist_is_an_error():
    with pytest.raises(IndexError):
        Buckets().get(BUCKETS, b"key")
