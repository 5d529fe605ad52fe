import gc

from keydbpy.keyspace.table import Table
from keydbpy.server.immortality import long_lived_objects
from tests.support.manual_engine import ManualEngine


def test_no_part_of_a_table_is_kept_from_being_freed():
    engine = ManualEngine().engine
    table = Table(0, 0)
    owned = [table, *gc.get_referents(table)]
    owned += [part for each in owned if type(each) is dict for part in each.values()]
    parts = [part for part in owned if type(part).__module__.startswith("keydbpy.")]
    kept = {id(each) for each in long_lived_objects()}
    assert id(engine) in kept
    assert len(parts) >= 4
    assert [part for part in parts if id(part) in kept] == []
