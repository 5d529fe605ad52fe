from keydbpy.keyspace.table import Table
from keydbpy.protocol.replies import OK
from keydbpy.server.immortality import long_lived_objects
from tests.support.manual_engine import ManualEngine


def test_a_table_is_immortal_and_its_keys_go_with_its_last_lease():
    engine = ManualEngine().engine
    keyspace, table = engine.keyspace, engine.keyspace.tables_of(0)[0]
    shared = (engine, table, table.put.__func__, OK, engine.stats[0], *engine.catalog.commands())
    assert set(map(id, shared)) <= set(map(id, long_lived_objects()))
    table.put(b"key", b"value")
    reader = keyspace.lease(table)
    own = keyspace.replace(Table(0, 0))
    own.end()
    own.end()
    assert table.get(b"key") == b"value"
    reader.end()
    assert table.get(b"key") is None
