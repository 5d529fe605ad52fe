"""Hashes, sets, sorted sets and places: memory, stalls, loading and everyday commands."""

import random

from bench import values
from bench.contenders import send_all
from bench.load import drive
from bench.values import SIZE, costs, life_of

PLACES = 300_000
_MEMBER = "member:__rand_int__"


def add_options(parser):
    values.add_cases(parser, CASES)


def run(contenders, options):
    return values.compare(contenders, options, CASES)


def hash_commands(contender, server, scale):
    _, fields = _fill(server, scale, "HSET", "big", _MEMBER, "__rand_int__")
    yield from costs(
        server,
        ("HGET", [("HGET", "big", field) for field in fields]),
        ("HMGET of 10", [("HMGET", "big", *group) for group in _tens(fields)]),
        ("HINCRBY", [("HINCRBY", "big", b"count:" + field, 1) for field in fields]),
        ("HSCAN of 100", [("HSCAN", "big", at, "COUNT", 100) for at in range(1000, 3000)]),
        ("HRANDFIELD of 10", [("HRANDFIELD", "big", 10)] * 2000),
        ("HDEL", [("HDEL", "big", field) for field in fields]),
    )


def set_commands(contender, server, scale):
    size, members = _fill(server, scale, "SADD", "big", _MEMBER)
    send_all(server, [("SADD", "few", *members[:1000])])
    yield from costs(
        server,
        ("SISMEMBER", [("SISMEMBER", "big", member) for member in members]),
        ("SRANDMEMBER", [("SRANDMEMBER", "big")] * len(members)),
        ("SINTER with 1,000", [("SINTER", "big", "few")] * 100),
        ("SPOP of 10", [("SPOP", "big", 10)] * (size // 1000)),
        ("SREM", [("SREM", "big", member) for member in members]),
    )


def sorted_set_commands(contender, server, scale):
    size, members = _fill(server, scale, "ZADD", "big", "__rand_int__", _MEMBER)
    starts = random.Random(1).choices(range(size // 2), k=len(members))
    yield from costs(
        server,
        ("ZSCORE", [("ZSCORE", "big", member) for member in members]),
        ("ZRANK", [("ZRANK", "big", member) for member in members]),
        ("ZINCRBY", [("ZINCRBY", "big", 1000, member) for member in members]),
        ("ZRANGE of 10", [("ZRANGE", "big", at, at + 9, "WITHSCORES") for at in starts]),
        (
            "ZRANGEBYSCORE of 10",
            [("ZRANGEBYSCORE", "big", at, "inf", "LIMIT", 0, 10) for at in starts],
        ),
        ("ZCOUNT", [("ZCOUNT", "big", at, 2 * at) for at in starts]),
        ("ZREM", [("ZREM", "big", member) for member in members]),
        (
            "ZREMRANGEBYRANK of 100",
            [("ZREMRANGEBYRANK", "big", at, at + 99) for at in starts[:500]],
        ),
    )


def geo_commands(contender, server, scale):
    chance = random.Random(1)

    def somewhere():
        return round(chance.uniform(0, 15), 5), round(chance.uniform(42, 54), 5)

    search = ("GEOSEARCH", "places", "FROMLONLAT")
    yield from costs(
        server,
        ("GEOADD", [("GEOADD", "places", *somewhere(), n) for n in range(int(PLACES * scale))]),
        ("GEOSEARCH of 50 km", [(*search, *somewhere(), "BYRADIUS", 50, "km") for _ in range(300)]),
        ("GEODIST", [("GEODIST", "places", n, n + 1) for n in range(20_000)]),
    )


CASES = {
    "hash": life_of("HSET", "big", _MEMBER, "__rand_int__"),
    "set": life_of("SADD", "big", _MEMBER),
    "sorted-set": life_of("ZADD", "big", "__rand_int__", _MEMBER),
    "hash-commands": hash_commands,
    "set-commands": set_commands,
    "sorted-set-commands": sorted_set_commands,
    "geo": geo_commands,
}


def _fill(server, scale, *command):
    """Returns the number of members that were drawn, and some names, most of them present."""
    size = int(SIZE * scale)
    drive(server, "-n", size, "-r", size, "-P", 64, *command)
    return size, [b"member:%012d" % number for number in range(0, size, 100)]


def _tens(items):
    return [items[start : start + 10] for start in range(0, len(items), 10)]
