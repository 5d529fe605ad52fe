import random

import pytest

from keydbpy.datatypes.hyperloglog import dense
from tests.support.twins import twin_of

pytestmark = pytest.mark.structure

TWIN = twin_of(dense)


def any_registers(chance):
    return bytearray(byte & 0x3F for byte in chance.randbytes(dense.REGISTERS))


def test_an_element_has_the_place_that_the_twin_gives_it():
    chance = random.Random(1)
    for size in range(2000):
        element = chance.randbytes(size % 40)
        assert dense.place_of(element) == TWIN.place_of(element)


def test_registers_are_packed_merged_and_raised_as_plain_ones_would_be():
    chance = random.Random(1)
    for _ in range(10):
        first, second = any_registers(chance), any_registers(chance)
        data = dense.pack(b"head", first)
        assert data == TWIN.pack(b"head", first)
        expected = bytearray(map(max, first, second))
        assert dense.raised(data, 4, dense.raised_places(second)) == TWIN.pack(b"head", expected)
        assert dense.raised(data, 4, dense.raised_places(first)) is None
        dense.merge_into(second, data, 4)
        assert second == expected
        assert dense.histogram(first) == [first.count(value) for value in range(64)]
