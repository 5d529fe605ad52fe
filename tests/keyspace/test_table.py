import pytest

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.keyspace.buckets import bucket_of
from keydbpy.keyspace.cold import unpacked
from keydbpy.keyspace.table import Table

KEY = b"key"
BUCKET = bucket_of(KEY)


@pytest.mark.parametrize(
    ("value", "contents"),
    [
        (Hash({b"z": b"1", b"a": b"2"}), lambda value: value.flat()),
        (Set([b"z", b"a"]), lambda value: value.members()),
        (SortedSet({b"z": -1.5, b"a": float("inf")}), lambda value: value.as_dict()),
    ],
)
def test_a_cold_collection_is_smaller_and_comes_back_the_same(value, contents):
    table = Table(0, 0)
    table.put(BUCKET, KEY, value)
    warm_size = table.memory_of(BUCKET, KEY)
    table.cool(BUCKET, KEY)
    assert table.memory_of(BUCKET, KEY) < warm_size / 2
    assert contents(unpacked(table.stored_in(BUCKET)[KEY])) == contents(value)
    assert contents(table.get(BUCKET, KEY)) == contents(value)
    assert table.get(BUCKET, KEY) is table.get(BUCKET, KEY)


def test_the_guard_hears_of_every_change_before_it_happens():
    table = Table(0, 0)
    seen = []
    table.guard = lambda table, bucket, key: seen.append(
        (table.get(bucket, key), table.deadlines.get(bucket, key))
    )
    table.put(BUCKET, KEY, b"value")
    table.set_deadline(BUCKET, KEY, 5)
    table.remove(BUCKET, KEY)
    assert seen == [(None, -1), (b"value", -1), (b"value", 5)]
    assert (table.size, table.deadlines.count) == (0, 0)
