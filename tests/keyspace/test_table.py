import pytest

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.keyspace.cold import unpacked
from keydbpy.keyspace.table import Table

KEY = b"key"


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
    table.put(KEY, value)
    warm_size = table.measure(KEY)
    table.cool(KEY)
    assert table.measure(KEY) < warm_size * 0.6
    assert contents(unpacked(table.stored(KEY))) == contents(value)
    assert contents(table.get(KEY)) == contents(value)
    assert table.get(KEY) is table.get(KEY)


def test_the_guard_hears_of_every_change_before_it_happens():
    table = Table(0, 0)
    seen = []
    table.guard = lambda table, key: seen.append((table.get(key), table.deadline(key)))
    table.put(KEY, b"value")
    table.set_deadline(KEY, 5)
    table.remove(KEY)
    assert seen == [(None, -1), (b"value", -1), (b"value", 5)]
    assert (table.size, table.deadline_count) == (0, 0)
