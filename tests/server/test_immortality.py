from keydbpy.server.immortality import long_lived_objects
from tests.support.manual_engine import ManualEngine


def test_no_table_s_keys_are_kept_from_being_freed():
    engine = ManualEngine().engine
    kept = {id(each) for each in long_lived_objects()}
    assert id(engine) in kept
    leases = map(engine.keyspace.lease, engine.keyspace.tables_of(0))
    assert not any(id(lease) in kept for lease in leases)
