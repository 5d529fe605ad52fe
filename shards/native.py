"""The few operations that are much cheaper in C. `native.pyx` replaces this file when compiled."""

import mmap
import os
import threading
import time
from binascii import crc_hqx
from typing import Final, TypeVar

T = TypeVar("T")


class Lock:
    """Not re-entrant, and released by the thread that took it."""

    def __init__(self) -> None:
        self._lock: Final = threading.Lock()

    def acquire(self) -> None:
        self._lock.acquire()

    def acquire_promptly(self) -> bool:
        """Give up after a few microseconds."""
        return self._lock.acquire(timeout=0.00005)

    def release(self) -> None:
        self._lock.release()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._lock.release()


class Latches:
    """Words of flags, each changed atomically. Bit 0 says that the latch is held."""

    def __init__(self, count: int) -> None:
        self._words: Final = [0] * count
        # Guards _words. Nothing else is taken while it is held.
        self._mutex: Final = threading.Lock()

    def seize(self, index: int) -> bool:
        """Take a latch that has no marks. Compiled, this waits some microseconds for it."""
        with self._mutex:
            if self._words[index]:
                return False
            self._words[index] = 1
            return True

    def seize_at_once(self, index: int) -> bool:
        return self.seize(index)

    def mark(self, index: int, bits: int) -> int:
        """Set bits. Returns the word as it was, and so does the next."""
        with self._mutex:
            word = self._words[index]
            self._words[index] = word | bits
            return word

    def unmark(self, index: int, bits: int) -> int:
        with self._mutex:
            word = self._words[index]
            self._words[index] = word & ~bits
            return word


def highest_bit(mask: int) -> int:
    """Its number. `mask` is above 0."""
    return mask.bit_length() - 1


def bit(number: int) -> int:
    return 1 << number


class Counters:
    """64-bit integers that start at 0. Memory is committed only where they are used."""

    def __init__(self, count: int) -> None:
        memory = mmap.mmap(-1, 8 * max(count, 1), flags=mmap.MAP_PRIVATE)
        self._cells: Final = memoryview(memory).cast("q")

    def get(self, index: int) -> int:
        return self._cells[index]

    def put(self, index: int, value: int) -> None:
        self._cells[index] = value

    def add(self, index: int, amount: int) -> None:
        self._cells[index] += amount


def item(items: list[T], index: int) -> T:
    """`items[index]`, of a list that no other thread can be changing."""
    return items[index]


def unix_microseconds() -> int:
    return time.time_ns() // 1000


def monotonic_seconds() -> float:
    return time.monotonic()


def tag_crc16(key: bytes) -> int:
    """Of the key, or of its first `{tag}` unless that is empty."""
    start = key.find(b"{") + 1
    end = key.find(b"}", start) if start else 0
    return crc_hqx(key[start:end] if end > start else key, 0)


def read_some(fd: int, size: int) -> bytes | None:
    """From a non-blocking socket. None when there is nothing yet."""
    try:
        return os.read(fd, size)
    except BlockingIOError:
        return None


def write_some(fd: int, data: bytes | bytearray | memoryview) -> int:
    try:
        return os.write(fd, data)
    except BlockingIOError:
        return 0
