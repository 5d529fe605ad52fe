"""Lists, streams, bitmaps and HyperLogLogs: memory, stalls, loading and everyday commands."""

import random

from bench import values
from bench.contenders import cpu_seconds, key, resident_bytes, send_all
from bench.load import drive
from bench.values import SIZE, costs, life_of

SMALL_LISTS = 100_000
BITMAP_BYTES = 50_000_000
_ADD = {
    "list": ("RPUSH", "big", "__rand_int__"),
    "stream": ("XADD", "big", "*", "sensor", "__rand_int__", "reading", "21.5"),
}


def add_options(parser):
    values.add_cases(parser, CASES)


def run(contenders, options):
    return values.compare(contenders, options, CASES)


def small_lists(contender, server, scale):
    client, count = server.client(), int(SMALL_LISTS * scale)
    # Enough keys that the process's growth is mostly theirs.
    before = resident_bytes(server)
    send_all(server, (("RPUSH", key(n), *_elements(n, 5)) for n in range(5 * count)))
    send_all(server, (("LMOVE", key(n), key(n), "LEFT", "RIGHT") for n in range(5 * count)))
    yield "a list of 5 in use, bytes", (resident_bytes(server) - before) / (5 * count)
    for place, name in (("100,000 small lists", "key:__rand_int__"), ("one list", "big")):
        for command, *rest in (
            ("LPUSH", "__rand_int__"),
            ("RPUSH", "__rand_int__"),
            ("LRANGE", 0, 9),
            ("LPOP",),
            ("RPOP",),
        ):
            cpu = cpu_seconds(client)
            drive(server, "-n", 4 * count, "-r", count, "-P", 16, command, name, *rest)
            spent = (cpu_seconds(client) - cpu) / (4 * count)
            yield f"{command} on {place} at pipeline 16, CPU µs", spent * 1e6


def list_commands(contender, server, scale):
    size = int(SIZE * scale) // 1000 * 1000
    send_all(server, (("RPUSH", "big", *_elements(n, 1000)) for n in range(0, size, 1000)))
    middle = size // 2
    pivot = _elements(middle, 1)[0]
    yield from costs(
        server,
        ("LRANGE of 6 in the middle", [("LRANGE", "big", middle, middle + 5)] * 2000),
        ("LINDEX in the middle", [("LINDEX", "big", middle)] * 2000),
        ("LSET in the middle", [("LSET", "big", middle - 1, "changed")] * 2000),
        ("LINSERT in the middle", [("LINSERT", "big", "AFTER", pivot, "new")] * 5),
        ("LREM in the middle", [("LREM", "big", 1, "new")] * 5),
        ("LPOS in the middle", [("LPOS", "big", pivot)] * 5),
        ("LTRIM of 100", [("LTRIM", "big", 50, -51)] * (size // 1000)),
        ("LTRIM of half", [("LTRIM", "big", 0, middle)]),
    )


def stream_commands(contender, server, scale):
    client, size = server.client(), int(SIZE * scale)
    drive(server, "-n", size, "-r", 2**31 - 1, "-P", 64, "XADD", "big", "1-*", *_ADD["stream"][3:])
    client.xgroup_create("big", "group", "0")
    chance, many = random.Random(1), size // 150
    ids = [f"1-{chance.randrange(size)}" for _ in range(many)]
    read = ("XREADGROUP", "GROUP", "group", "me", "COUNT")
    yield from costs(
        server,
        ("XRANGE of 10", [("XRANGE", "big", start, "+", "COUNT", 10) for start in ids]),
        ("XREVRANGE of 10", [("XREVRANGE", "big", end, "-", "COUNT", 10) for end in ids]),
        ("XREADGROUP of 1", [(*read, 1, "STREAMS", "big", ">")] * many),
        ("XREADGROUP of 10", [(*read, 10, "STREAMS", "big", ">")] * many),
        ("XACK", [("XACK", "big", "group", f"1-{n}") for n in range(5 * many)]),
        ("XDEL", [("XDEL", "big", entry_id) for entry_id in ids]),
        ("XTRIM of 1", [("XTRIM", "big", "MAXLEN", size - many - n) for n in range(many)]),
        ("XADD with MAXLEN ~", [("XADD", "big", "MAXLEN", "~", size, "*", "a", "b")] * 5 * many),
        ("XTRIM of half", [("XTRIM", "big", "MAXLEN", size // 2)]),
    )


def bitmap_commands(contender, server, scale):
    client, size = server.client(), min(int(BITMAP_BYTES * scale), 500_000_000)
    client.set("last", bytes(size - 1) + b"\1")
    client.set("noise", random.Random(1).randbytes(size))
    yield from costs(
        server,
        ("BITPOS", [("BITPOS", "last", 1)] * 5),
        ("BITCOUNT", [("BITCOUNT", "noise")] * 5),
        ("BITOP AND", [("BITOP", "AND", "result", "last", "noise")] * 5),
        ("BITOP NOT", [("BITOP", "NOT", "result", "noise")] * 5),
    )


def hyperloglog_commands(contender, server, scale):
    many = int(2000 * scale)
    for name, first in (("a", 0), ("b", 100_000)):
        send_all(server, [("PFADD", name, *_elements(first, 100_000))])
    send_all(server, [("PFADD", f"few:{n}", *_elements(200 * n, 200)) for n in range(200)])
    yield from costs(
        server,
        ("PFADD, dense", [("PFADD", "a", n) for n in range(50 * many)]),
        ("PFADD, sparse", [("PFADD", f"few:{n % 200}", n % 40_001) for n in range(20 * many)]),
        ("PFCOUNT of one", [("PFCOUNT", "a")] * 50 * many),
        ("PFCOUNT of two", [("PFCOUNT", "a", "b")] * many),
        ("PFMERGE, dense", [("PFMERGE", "both", "a", "b")] * many),
        ("PFMERGE, sparse", [("PFMERGE", "some", "few:0", "few:1")] * (many // 10)),
    )


CASES = {
    "list": life_of(*_ADD["list"]),
    "stream": life_of(*_ADD["stream"]),
    "small-lists": small_lists,
    "list-commands": list_commands,
    "stream-commands": stream_commands,
    "bitmaps": bitmap_commands,
    "hyperloglogs": hyperloglog_commands,
}


def _elements(first, count):
    return [b"value:%d" % number for number in range(first, first + count)]
