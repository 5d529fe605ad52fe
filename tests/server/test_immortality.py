from keydbpy.server.immortality import long_lived_objects
from tests.support.manual_engine import ManualEngine


def test_no_table_is_kept_from_being_freed():
    engine = ManualEngine().engine
    kept = {id(each) for each in long_lived_objects()}
    assert id(engine) in kept
    assert not any(id(table) in kept for table in engine.keyspace.tables_of(0))
