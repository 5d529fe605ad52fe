"""Groups of byte strings in one block. `packed_words.pyx` replaces this file when compiled.

A short `bytes` takes 64 bytes, and so does a tuple of one. Packed, both together take 16.
Compiled, a block is an address: its owner must `release` it, once, and not read it afterwards.
"""

from typing import TypeAlias

Words: TypeAlias = tuple[tuple[bytes, ...], ...]


def pack(groups: tuple[tuple[bytes, ...], ...]) -> Words:
    return groups


def group(block: Words, number: int) -> tuple[bytes, ...]:
    return block[number]


def first_word(block: Words, number: int, otherwise: bytes) -> bytes:
    """Of that group, unless it is empty."""
    return block[number][0] if block[number] else otherwise


def release(block: Words) -> None:
    """Compiled, it also takes the 0 of an attribute that was never set."""
