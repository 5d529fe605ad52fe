"""Finds reference cycles, which the server never collects."""

import gc


def garbage_left_by(work):
    """The least of three tries: a thread that another test has left may add some to one."""
    counts = []
    while len(counts) < 3 and all(counts):
        gc.collect()
        gc.disable()
        try:
            work()
            counts.append(gc.collect())
        finally:
            gc.enable()
    return min(counts)
