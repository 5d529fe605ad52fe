from binascii import crc_hqx

import pytest

from shards.native import tag_crc16
from shards.routing import key_slot


def test_a_slot_is_the_crc16_that_redis_cluster_uses():
    assert key_slot(b"123456789") == 0x31C3
    assert key_slot(b"foo") == 12182
    assert key_slot(b"") == 0


@pytest.mark.parametrize(
    ("key", "tag"), [(b"{user}.a", b"user"), (b"a{b}{c}", b"b"), (b"a{{b}}", b"{b")]
)
def test_a_key_with_a_tag_has_the_slot_of_the_tag(key, tag):
    assert key_slot(key) == key_slot(tag)


@pytest.mark.parametrize("key", [b"{}b", b"a{}{b}", b"a{b"])
def test_an_empty_or_open_tag_is_no_tag(key):
    assert key_slot(key) not in (key_slot(b"b"), 0)


def test_every_length_of_key_has_the_standard_checksum():
    data = bytes(range(130, 250, 3))
    for start in range(5):
        for end in range(start, len(data) + 1):
            assert tag_crc16(data[start:end]) == crc_hqx(data[start:end], 0)
