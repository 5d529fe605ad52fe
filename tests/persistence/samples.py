"""Data of every type and size class, and a way to read it back from any server."""

YEAR_2100 = 4_102_444_800_000
_NUMBERS = [0, 12, 13, 127, 128, -1, -4096, 4095, 4096, -32768, 2**23, -(2**31), 2**40, -(2**63)]
_TEXTS = ["", "007", "a" * 63, "b" * 64, "c" * 4095, "d" * 4096, "e" * 16379, "abcdefg" * 3000]


def fill(r):
    """Leads a Redis to use each of its encodings."""
    pipe = r.pipeline(transaction=False)
    for index, value in enumerate([*_NUMBERS, *_TEXTS, bytes(range(256))]):
        pipe.set(f"string:{index}", value)
    pipe.set("expiring", "soon", pxat=YEAR_2100).setbit("bits", 100, 1).pfadd("hll", *range(50))
    # Redis and Valkey 9 each have their own way to store exactly this many bytes in a listpack.
    pipe.rpush("list:edge", "e" * 16378, "after")
    pipe.rpush("list:small", *_NUMBERS).rpush("list:large", *_TEXTS, *range(700), *_TEXTS)
    for width in (15, 31, 63):
        pipe.sadd(f"set:{width}", 1, -(2**width), 2**width - 1)
    pipe.sadd("set:small", "a", 5).sadd("set:large", *(f"m{n}" for n in range(600)))
    pipe.hset("hash:small", mapping={"z": 1, "a": "", 7: "x"}).pexpireat("hash:small", YEAR_2100)
    pipe.hset("hash:large", mapping={f"f{n}": n for n in range(600)})
    scores = {"a": 0.1, "b": "inf", "c": "-inf", "d": 7365397708800001, 5: -3, "e": 1e-300}
    pipe.zadd("zset:small", scores).zadd("zset:large", {f"m{n}": n / 3 for n in range(200)})
    _fill_streams(pipe)
    pipe.execute()


def _fill_streams(pipe):
    for n in range(1, 250):
        fields = {"n": n, "text": "t"} if n % 7 else {"other": _TEXTS[n % 8], "a": -n, "b": 2**40}
        pipe.xadd("stream", fields, id=f"{n * n * 1000}-{250 - n}")
    pipe.xadd("stream", {"last": 1}, id=f"{2**64 - 2}-{2**64 - 2}")
    pipe.xdel("stream", "4000-248")
    pipe.xgroup_create("stream", "readers", "0").xgroup_create("stream", "idle", "$")
    pipe.xreadgroup("readers", "one", {"stream": ">"}, count=3)
    pipe.xreadgroup("readers", "two", {"stream": ">"}, count=2)
    pipe.xack("stream", "readers", "1000-249").xgroup_createconsumer("stream", "readers", "new")
    pipe.xgroup_create("stream:empty", "waiting", "$", mkstream=True)


def contents(r):
    """The ordinary keys of the client's database."""
    found = {}
    for key in r.keys("*"):
        kind = r.type(key).decode()
        if kind != "cron":
            found[key] = (kind, _READERS[kind](r, key), r.pexpiretime(key))
    return found


def _stream(r, key):
    groups = {}
    for group in r.xinfo_groups(key):
        name = group["name"]
        pending = [
            (entry["message_id"], entry["consumer"], entry["times_delivered"])
            for entry in r.xpending_range(key, name, "-", "+", 100)
        ]
        consumers = sorted(consumer["name"] for consumer in r.xinfo_consumers(key, name))
        groups[name] = (group["last-delivered-id"], pending, consumers)
    return r.xrange(key), r.xrevrange(key), r.xinfo_stream(key)["last-generated-id"], groups


_READERS = {
    "string": lambda r, key: r.get(key),
    "list": lambda r, key: r.lrange(key, 0, -1),
    "set": lambda r, key: r.smembers(key),
    "hash": lambda r, key: r.hgetall(key),
    "zset": lambda r, key: r.zrange(key, 0, -1, withscores=True),
    "stream": _stream,
}
