import random

import pytest
import redis


@pytest.mark.parametrize(
    ("operation", "bits", "expected"),
    [
        ("LSHIFT", 0, b"\x01\x80"),
        ("LSHIFT", 1, b"\x02\x00\x01"),
        ("LSHIFT", 17, b"\x00\x00\x02\x00\x01"),
        ("LSHIFT", -1, b"\x00\x40"),
        ("RSHIFT", 1, b"\x00\x40"),
        ("RSHIFT", 8, b"\x80"),
        ("RSHIFT", 9, b"\x40"),
        ("RSHIFT", 16, None),
        ("RSHIFT", 2**63 - 1, None),
    ],
)
def test_a_shift_treats_the_string_as_little_endian(r, operation, bits, expected):
    r.mset({"source": b"\x01\x80", "result": "old"})
    assert r.bitop(operation, "result", "source", bits) == len(expected or b"")
    assert r.get("result") == expected


@pytest.mark.parametrize(
    ("rest", "error"),
    [([2**62], "maximum allowed size"), (["x"], "must be an integer"), ([], "single source key")],
)
def test_a_bad_shift_changes_nothing(r, rest, error):
    r.set("key", "old")
    with pytest.raises(redis.ResponseError, match=error):
        r.bitop("LSHIFT", "key", "key", *rest)
    assert r.get("key") == b"old"


def test_the_distance_of_a_shift_is_not_a_key(r):
    assert r.command_getkeys("BITOP", "LSHIFT", "to", "from", "3") == ["to", "from"]


def test_an_edit_in_place_keeps_the_deadline_and_leaves_copies_alone(r):
    r.set("bits", b"\0", ex=1000)
    r.setbit("bits", 0, 1)
    r.copy("bits", "copy")
    assert r.pipeline().get("bits").setbit("bits", 1, 1).execute() == [b"\x80", 0]
    assert r.mget("bits", "copy") == [b"\xc0", b"\x80"]
    assert r.ttl("bits") > 0


def test_counts_and_searches_are_right_across_a_long_string(r):
    chance = random.Random(1)
    data = chance.randbytes(150_000) + bytes(100_000) + b"\x01"
    bits = f"{int.from_bytes(data):0{len(data) * 8}b}"
    r.set("bits", data)
    for _ in range(20):
        first, last = sorted(chance.randrange(len(bits)) for _ in range(2))
        assert r.bitcount("bits", first, last, "BIT") == bits.count("1", first, last + 1)
        assert r.bitpos("bits", 1, first, -1, "BIT") == bits.find("1", first)
