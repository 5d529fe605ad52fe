import random

import pytest

from keydbpy.datatypes import listpack
from tests.support.elements import EDGES, damaged
from tests.support.twins import twin_of

pytestmark = pytest.mark.structure

TWIN = twin_of(listpack)


def unpacked(module, data):
    try:
        return module.unpack(data)
    except ValueError:
        return None


def test_elements_come_back_as_they_were_packed():
    for elements in ([], EDGES, [b"1"] * 70_000):
        data = listpack.pack(elements)
        assert data == TWIN.pack(elements)
        assert listpack.unpack(data) == elements


def test_damage_is_refused_or_read_as_the_twin_reads_it():
    chance, refused = random.Random(1), 0
    short = [element for element in EDGES if len(element) < 200]
    for _ in range(3000):
        data = damaged(chance, listpack.pack(chance.choices(short, k=4)))
        assert unpacked(listpack, data) == unpacked(TWIN, data)
        refused += unpacked(listpack, data) is None
    assert 500 < refused < 2500
