import io
import logging
import random
import struct
from pathlib import Path

import pytest

from keydbpy.persistence.loading import LoadError
from keydbpy.persistence.rdb.format import RdbError, crc64
from keydbpy.persistence.rdb.reader import Contents, read_rdb
from keydbpy.persistence.rdb.source import Source
from tests.persistence.machine import NOW
from tests.persistence.rdb.handmade import (
    aux,
    entry,
    keydb_job,
    member_deadline,
    rdb,
    string,
    strings,
    ziplist,
)
from tests.persistence.samples import YEAR_2100

KEPT = (Path(__file__).parents[1] / "formats" / "1" / "dump.rdb").read_bytes()
STAMP = aux(b"mvcc-tstamp", bytes(8))
PAIRS = ziplist(b"\x01a", b"\xf3", b"\x01b", b"\x032.5")
WIDE = b"w" * 300


def test_the_checksum_is_redis_s_and_can_be_continued():
    assert crc64(b"6789", crc64(b"12345")) == 0xE9C6D914C4B8D9CA


@pytest.mark.parametrize(
    "kind, body, command, expected",
    [
        (0, b"\xc0\xff", "GET k", b"-1"),
        (0, b"\xc1\x00\x80", "GET k", b"-32768"),
        (0, b"\xc2\x00\x00\x01\x00", "GET k", b"65536"),
        (0, b"\xc3\x09\x11\x02abc\xe0\x02\x02\x20\x04", "GET k", b"abcabcabcabcababc"),
        (3, b"\x02\x01a\x031.5\x01b\xfe", "ZMSCORE k a b", [1.5, float("inf")]),
        (9, string(b"\x01\x01f\x02\x01vv_\xff"), "HMGET k f", [b"vv"]),
        (10, ziplist(b"\x41\x2c" + WIDE, b"\xfe\x80", b"\xf1"), "LPOP k 9", [WIDE, b"-128", b"0"]),
        (12, PAIRS, "ZMSCORE k a b", [2.0, 2.5]),
        (13, PAIRS, "HMGET k a b", [b"2", b"2.5"]),
        (
            14,
            b"\x02" + ziplist(b"\xf0\xff\xff\xff") + ziplist(b"\xd0\x01\0\0\0", b"\x80\0\0\0\x01x"),
            "LPOP k 9",
            [b"-1", b"1", b"x"],
        ),
        (18, b"\x01\x01" + string(b"plain"), "LPOP k 9", [b"plain"]),
    ],
)
def test_encodings_that_today_s_servers_rarely_write_are_read(
    load_rdb, kind, body, command, expected
):
    assert load_rdb(rdb(entry(kind, b"k", body))).run(command) == expected


def test_a_file_without_a_checksum_and_with_old_opcodes_is_read(load_rdb):
    body = (
        b"\xfd" + struct.pack("<i", 2_000_000_000) + b"\xf8\x05\xf9\x07" + entry(0, b"k", b"\x01v")
    )
    for data in (b"REDIS0004" + body + b"\xff", b"REDIS0012\xf4\0\1\0" + body + b"\xff" + bytes(8)):
        assert load_rdb(data).run("EXPIRETIME k") == 2_000_000_000


def test_keydb_s_jobs_and_member_deadlines_are_imported(load_rdb, caplog):
    caplog.set_level(logging.INFO)
    data = rdb(
        b"\xfc" + struct.pack("<q", YEAR_2100 + 5) + STAMP + entry(2, b"set", strings(b"a", b"b")),
        member_deadline(b"a", YEAR_2100),
        STAMP + entry(64, b"once", keydb_job(b"return 1", YEAR_2100, 20, [b"key"], [b"arg"])),
        member_deadline(b"once", YEAR_2100 + 20),
        b"\xfe\x01" + entry(64, b"unscheduled", keydb_job(b"return 2", YEAR_2100, 60_000)),
    )
    machine = load_rdb(data)
    assert machine.run("PEXPIRETIME set") == YEAR_2100 + 5
    assert [machine.run(f"PTTL set {name}") for name in "ab"] == [YEAR_2100 - NOW, -1]
    assert machine.run("PTTL once once") == YEAR_2100 + 20 - NOW
    info = machine.run("JOB INFO once")
    assert (info["keys"], info["args"], info["user"]) == ([b"key"], [b"arg"], b"default")
    assert machine.run("SELECT 1", "PTTL unscheduled unscheduled") == YEAR_2100 + 60_000 - NOW
    assert 'Imported job "once" will run once and then be paused' in caplog.text
    assert load_rdb(data, cron_import="paused").run("JOB INFO once")["state"] == b"paused"


@pytest.mark.parametrize(
    "part, message",
    [
        (entry(28, b"newer\n", b""), r'key "newer\\n": this server cannot hold type 28 \(an array'),
        (entry(7, b"k", b"\x81" + bytes(8)), "a module's value of the type AAAAAAAAA"),
        (entry(99, b"k", b""), "does not know the type 99"),
        (b"\xf7\x81" + bytes(8), "a module's data of the type AAAAAAAAA"),
        (b"\xf3", "a cluster slot"),
        (b"\xfe\x03", "database 3, but `databases` is 3"),
        (aux(b"keydbpy-format", b"2"), 'format "2"'),
        (entry(0, b"k", b"\x01v") * 2, "there twice"),
        (entry(2, b"k", strings(b"a", b"a")), "member twice"),
        (entry(3, b"k", b"\x01\x01a\xfd"), "not a number"),
        (entry(0, b"k", b"\x81" + b"\x7f" * 8), "ends early"),
        (entry(0, b"k", b"\xc3\x02\x81" + b"\x20" * 8 + b"\0a"), "compressed string is damaged"),
        (entry(64, b"k", keydb_job(b"return 1", 0, -5)), "out of range"),
    ],
)
def test_a_file_that_cannot_be_loaded_is_explained_and_nothing_is_written(
    load_rdb, tmp_path, part, message
):
    with pytest.raises(LoadError, match=rf"'dump.rdb': at offset \d+.*{message}"):
        load_rdb(rdb(part), appendonly="yes")
    assert [path.name for path in (tmp_path / "rdb").iterdir()] == ["dump.rdb"]


def read(data, piece=1 << 20):
    stream, contents = io.BytesIO(data), Contents(2)
    read_rdb(Source(b"", lambda count: stream.read(piece)), contents, NOW, "auto")
    return contents


def test_a_file_may_arrive_a_byte_at_a_time():
    assert read(KEPT, piece=1).key_count() == read(KEPT).key_count() > 0


def test_every_cut_and_every_changed_byte_is_noticed():
    for offset in range(len(KEPT)):
        for data in (KEPT[:offset], KEPT[:offset] + bytes([KEPT[offset] ^ 1]) + KEPT[offset + 1 :]):
            with pytest.raises(RdbError):
                read(data)


def test_damage_behind_a_good_checksum_is_loaded_or_refused_cleanly():
    chance = random.Random(1)
    refused = 0
    for _ in range(1000):
        body = bytearray(KEPT[9:-9])
        body[chance.randrange(len(body))] = chance.choice([0, 0x80, 0x81, 0xFF, *range(0, 256, 7)])
        try:
            read(rdb(bytes(body)))
        except RdbError:
            refused += 1
    assert 100 < refused < 900
