from keydbpy.keyspace.table import Table

KEY = b"key"


def test_the_guard_hears_of_every_change_before_it_happens():
    table = Table(0, 0)
    seen = []
    table.guard = lambda table, key: seen.append((table.get(key), table.deadline(key)))
    table.put(KEY, b"value")
    table.set_deadline(KEY, 5)
    table.remove(KEY)
    assert seen == [(None, -1), (b"value", -1), (b"value", 5)]
    assert (table.size, table.deadline_count) == (0, 0)
