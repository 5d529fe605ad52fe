import random

import pytest

from keydbpy.datatypes import bitmaps, bytewise
from tests.support.twins import twin_of

pytestmark = pytest.mark.structure

TWIN = twin_of(bytewise)


def any_string(chance):
    size = chance.choice([0, 1, 7, 8, 9, 127, 128, 129, 700])
    data = bytearray(chance.choice([chance.randbytes(size), bytes(size), b"\xff" * size]))
    if data:
        data[chance.randrange(size)] ^= 1 << chance.randrange(8)
    return chance.choice([data, bytes(data)])


def test_bits_are_counted_and_found_as_in_a_string_of_digits():
    chance = random.Random(1)
    for _ in range(2000):
        data = any_string(chance) or b"a"
        digits = "".join(f"{byte:08b}" for byte in data)
        first, last = sorted(chance.choices(range(len(digits)), k=2))
        assert bitmaps.count_ones(data, first, last) == digits.count("1", first, last + 1)
        for bit in (0, 1):
            expected = digits.find(str(bit), first, last + 1)
            assert bitmaps.find_bit(data, bit, first, last) == expected


@pytest.mark.parametrize("operation", [b"AND", b"OR", b"XOR"])
def test_strings_are_combined_and_inverted_as_the_twin_does(operation):
    chance = random.Random(1)
    for _ in range(500):
        sources = [any_string(chance) for _ in range(chance.randint(1, 4))]
        assert bytewise.combine(operation, sources) == TWIN.combine(operation, sources)
        assert bytewise.invert(sources[0]) == bytes(byte ^ 0xFF for byte in sources[0])
