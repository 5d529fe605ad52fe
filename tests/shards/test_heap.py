import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from shards import heap
from shards.heap import Block

pytestmark = pytest.mark.structure
EVERYTHING = 2**40


def any_size(chance):
    return chance.choice([0, 8, 129, 16384, 16385, chance.randrange(2 ** chance.randrange(17))])


def churn(seed, held):
    chance = random.Random(seed)
    for _ in range(4000):
        name = chance.randrange(300)
        block, data = held.pop(name, (None, b""))
        if block is None:
            data = chance.randbytes(any_size(chance))
            held[name] = Block(data), data
            continue
        assert block.read() == data
        if chance.random() < 0.5:
            size = any_size(chance)
            block.resize(size)
            held[name] = block, data[:size].ljust(size, b"\0")
        if chance.random() < 0.01:
            heap.give_back(EVERYTHING)


def test_blocks_keep_their_contents_while_threads_share_and_free_them():
    held = {}
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(churn, range(3), [held] * 3))
    assert len(held) > 100
    assert all(block.read() == data for block, data in held.values())


@pytest.mark.compiled
def test_what_one_thread_frees_another_uses_and_the_rest_goes_back():
    heap.give_back(EVERYTHING)
    allocated, held = heap.allocated_bytes(), heap.held_bytes()
    with ThreadPoolExecutor(1) as pool:
        blocks = pool.submit(lambda: [Block(bytes(1024)) for _ in range(4000)]).result()
    assert heap.allocated_bytes() - allocated == 4000 * 1024
    full = heap.held_bytes()
    del blocks[::2]
    blocks += [Block(bytes(1024)) for _ in range(2000)]
    assert heap.held_bytes() == full
    blocks.clear()
    heap.give_back(EVERYTHING)
    assert (heap.allocated_bytes(), heap.held_bytes()) == (allocated, held)


@pytest.mark.compiled
@pytest.mark.parametrize("size", [10, 100_000])
def test_a_block_that_cannot_grow_stays_as_it_was(size):
    block = Block(b"x" * size)
    heap.fail_after(0)
    with pytest.raises(MemoryError):
        block.resize(size * 2)
    assert block.read() == b"x" * size
