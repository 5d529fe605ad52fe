import threading
from collections import deque

from keydbpy.datatypes.disposal import free_in_background
from tests.support.servers import wait_for


def test_blocks_are_freed_by_another_thread():
    freed_by = []

    class Block:
        def __del__(self):
            freed_by.append(threading.get_ident())

    class Blocks:
        left = 1000

        def __len__(self):
            return self.left

        def pop(self):
            self.left -= 1
            return Block()

    free_in_background(Blocks())
    wait_for(lambda: len(freed_by) == 1000, "the blocks to be freed")
    assert threading.get_ident() not in freed_by


def test_lists_and_deques_are_emptied():
    parts = [list(range(1000)), deque(range(1000))]
    for part in parts:
        free_in_background(part)
    wait_for(lambda: not any(parts), "the parts to be emptied")
