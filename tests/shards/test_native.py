import random
import socket

import pytest

from shards import native
from tests.support.twins import twin_of

pytestmark = pytest.mark.structure
twin = twin_of(native)


def test_keys_with_and_without_tags_have_the_twin_s_checksum():
    chance = random.Random(1)
    for _ in range(3000):
        key = bytes(chance.choices(b"{}ab\0\xff", k=chance.randrange(12)))
        assert native.tag_crc16(key) == twin.tag_crc16(key), key


def test_bits_are_numbered_as_the_twin_numbers_them():
    chance = random.Random(2)
    for number in range(63):
        mask = 1 << number | chance.getrandbits(number)
        assert native.bit(number) == twin.bit(number)
        assert native.highest_bit(mask) == twin.highest_bit(mask)


def test_latches_and_counters_do_as_their_twins_do():
    chance = random.Random(3)
    latches = [side.Latches(40) for side in (native, twin)]
    counters = [side.Counters(40) for side in (native, twin)]
    for _ in range(3000):
        index, bits, amount = chance.randrange(40), chance.randrange(4), chance.getrandbits(40)
        pair, name, *more = chance.choice(
            [
                (latches, "seize"), (latches, "seize_at_once"), (latches, "mark", bits),
                (latches, "unmark", bits), (counters, "get"), (counters, "add", amount),
                (counters, "put", -amount),
            ]
        )  # fmt: skip
        ours, theirs = (getattr(each, name)(index, *more) for each in pair)
        assert ours == theirs, name
    with pytest.raises(IndexError):
        counters[0].add(40, 1)


@pytest.mark.parametrize("most", [1, 16 * 1024, 2**20])
def test_what_is_written_is_read_in_pieces_of_any_size(most):
    data, found = random.Random(4).randbytes(min(most * 3, 30_000)), b""
    near, far = socket.socketpair()
    with near, far:
        far.setblocking(False)
        sent = native.write_some(near.fileno(), data)
        while (piece := native.read_some(far.fileno(), most)) is not None:
            assert 0 < len(piece) <= most
            found += piece
    assert found == data[:sent] != b""
