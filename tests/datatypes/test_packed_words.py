import random

import pytest

from keydbpy.datatypes import packed_words
from shards import heap
from tests.support.twins import twin_of

pytestmark = pytest.mark.structure
SIZES = [0, 1, 9, 126, 127, 128, 16_382, 16_383, 16_384]


@pytest.mark.parametrize("words", [packed_words, twin_of(packed_words)], ids=["built", "twin"])
def test_every_group_comes_back_as_it_was_packed(words):
    chance = random.Random(1)
    for _ in range(300):
        groups = tuple(
            tuple(chance.randbytes(chance.choice(SIZES)) for _ in range(chance.randrange(4)))
            for _ in range(chance.randint(1, 3))
        )
        block = words.pack(groups)
        for number, group in enumerate(groups):
            assert words.group(block, number) == group
            assert words.first_word(block, number, b"none") == (*group, b"none")[0]
        words.release(block)


@pytest.mark.compiled
def test_packing_without_memory_fails_cleanly():
    heap.fail_after(0)
    with pytest.raises(MemoryError):
        packed_words.pack(((b"word",),))
