import pytest

from keydbpy.datatypes.json import document
from tests.support.twins import twin_of

pytestmark = pytest.mark.structure


@pytest.mark.parametrize("module", [document, twin_of(document)], ids=["built", "twin"])
def test_a_document_of_any_size_is_apart_from_its_copy_and_counted_until_it_goes(module):
    count, size = module.totals()
    held = module.Document(b"1")
    for length in (2, 3, 1000, 990, 10, 200_000, 300_000, 5):
        before, copy = held.text(), held.copy()
        held.store(b"7" * length)
        assert (held.text(), copy.text()) == (b"7" * length, before)
        assert held.memory_usage() == module.OVERHEAD + length
        assert module.totals() == (count + 2, size + held.memory_usage() + copy.memory_usage())
    del held, copy
    assert module.totals() == (count, size)
