"""Strings on either side of each boundary between a listpack's encodings."""

_BITS = (0, 7, 12, 15, 23, 31, 63, 64)
_NUMBERS = [sign * 2**bits + step for bits in _BITS for sign in (1, -1) for step in (-1, 0, 1)]
_LENGTHS = (63, 64, 125, 126, 4095, 4096, 16377, 16378, 16379)

EDGES = [b"", b"-", b"-0", b"00", b"01", b"+1", b"1 ", b"1\0", b"9" * 19, b"-" + b"9" * 19]
EDGES += [b"%d" % number for number in _NUMBERS] + [b"x" * length for length in _LENGTHS]


def damaged(chance, data):
    """With one byte changed, and sometimes cut short behind a header that agrees."""
    changed = bytearray(data)
    changed[chance.randrange(len(data))] = chance.choice([0, 1, 0xF0, chance.randrange(256)])
    if chance.random() < 0.2:
        changed[chance.randrange(4, len(data)) :] = b"\xff"
        changed[:4] = len(changed).to_bytes(4, "little")
    return bytes(changed)
