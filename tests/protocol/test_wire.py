import random

import pytest

from keydbpy.protocol.wire import Buffer, OverLimitError

pytestmark = pytest.mark.structure
MEGABYTE = b"x" * 2**20


def write_something(chance, buffer):
    data = chance.randbytes(chance.choice([0, 5, 1023, 1024, 30_000, 131_072, 200_000]))
    action = chance.choice(["write", "bulk", "header", "attach"])
    if action == "header":
        buffer.header(ord(":"), -len(data))
        return b":%d\r\n" % -len(data)
    getattr(buffer, action)(data)
    return b"$%d\r\n%b\r\n" % (len(data), data) if action == "bulk" else data


@pytest.mark.parametrize("seed", range(3))
def test_the_pieces_of_a_buffer_are_what_was_written(seed):
    chance, buffer = random.Random(seed), Buffer(in_pieces=True)
    for _ in range(60):
        written = b"".join([write_something(chance, buffer) for _ in range(chance.randrange(12))])
        assert buffer.size() == len(written)
        assert buffer.has_pieces() or bytes(memoryview(buffer)) == written
        assert b"".join(buffer.take_pieces()) == written


def test_a_long_string_is_held_by_reference_only_in_pieces():
    whole, in_pieces = Buffer(), Buffer(in_pieces=True)
    whole.bulk(MEGABYTE)
    in_pieces.bulk(MEGABYTE)
    assert not whole.has_pieces()
    assert any(piece is MEGABYTE for piece in in_pieces.take_pieces())


@pytest.mark.parametrize("size", [10, 5000, 2**20])
def test_a_buffer_stops_growing_at_its_limit(size):
    buffer = Buffer(in_pieces=True)
    buffer.limit = 3 * 2**20
    with pytest.raises(OverLimitError):
        for _ in range(4 * 2**20 // size):
            buffer.bulk(MEGABYTE[:size])
    assert buffer.limit - 2 * size < buffer.size() < buffer.limit + 256 * 1024
