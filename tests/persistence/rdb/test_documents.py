import random
import struct
from pathlib import Path

import pytest

from keydbpy.persistence.rdb.payload import dump_value, is_beyond_redis, restore_value
from keydbpy.protocol.replies import CommandError
from tests.fuzz.samples import damaged
from tests.persistence.rdb.handmade import entry, payload, rdb, string

KEPT = (Path(__file__).parents[1] / "formats" / "1" / "document.dump").read_bytes()


def number(value):
    return b"\x02" + (bytes([value]) if value < 64 else struct.pack(">H", 0x4000 | value))


def text(data):
    return b"\x05" + string(data)


def value(version, *fields):
    return b"\x81" + struct.pack(">Q", 0x45E25238DF912C00 + version) + b"".join(fields) + b"\0"


def restored(body):
    return restore_value(payload(b"\x07" + body), 0, "auto").text()


TREE = value(
    0, number(32), number(1), number(128), text(b'"'), number(64), number(5),
    number(1), number(2), text(b"\n"), number(4), b"\x04" + struct.pack("<d", 1e-5),
    number(8), b"\x01\x81" + b"\xff" * 8, number(16), text(b"1"),
)  # fmt: skip
CBOR = value(
    4,
    text(
        bytes.fromhex(
            "a1 6161 89 f6 f5 1903e8 20 f93e00 fb3fb999999999999a 62c3a9"
            "d84d 44 ffff0200 da00010000 42 c03f"
        )
    ),
)


def test_the_payload_of_version_1_loads_and_is_still_what_is_written():
    document = restore_value(KEPT, 0, "auto")
    assert document.text() == '{"a":[1,2.50,"é"],"b":null}'.encode()
    assert dump_value(document) == KEPT == payload(b"\x07" + value(3, text(document.text())))
    assert is_beyond_redis(KEPT)


@pytest.mark.parametrize(
    "body, expected",
    [
        (TREE, rb'{"\"":[null,"\n",0.00001,-1,true]}'),
        (value(2, text(b"[1]"), number(1), text(b"index"), text(b"field")), b"[1]"),
        (value(3, text(b' { "a" : "\\/" } ')), b'{"a":"/"}'),
        (CBOR, '{"a":[null,true,1000,-1,1.5,0.1,"é",[-1,2],[1.5]]}'.encode()),
    ],
    ids=["tree", "indexed", "text", "cbor"],
)
def test_every_encoding_of_redisjson_loads_and_survives_a_snapshot(load_rdb, body, expected):
    machine = load_rdb(rdb(entry(7, b"k", body)))
    assert load_rdb(machine.rdb()).run("JSON.GET k") == expected


@pytest.mark.parametrize(
    "body",
    [
        value(1, text(b"1")),
        value(3),
        value(3, number(1)),
        value(3, text(b"{")),
        value(3, text(b"1"), text(b"1")),
        value(3, text(b"[" * 201 + b"]" * 201)),
        value(0, number(64), b"\x02\x81" + b"\x7f" * 8),
        value(0, *[number(64), number(1)] * 5000),
        value(4, text(b"\x81" * 5000)),
        value(4, text(b"\x9b" + b"\x7f" * 8)),
    ],
    ids=range(10),
)
def test_a_damaged_or_too_deep_document_is_refused(body):
    with pytest.raises(CommandError, match="Bad data format"):
        restored(body)


def test_no_damage_does_worse_than_a_refusal():
    chance = random.Random(1)
    for _ in range(2000):
        body = chance.choice([TREE, CBOR])
        try:
            assert restored(body[:9] + damaged(body[9:], chance))
        except CommandError:
            pass
