"""What redis-benchmark is asked to do."""

import hashlib
from dataclasses import dataclass

from bench.contenders import AOF

SCRIPT = "redis.call('SET', KEYS[1], ARGV[1]) return redis.call('GET', KEYS[1])"
_SHA = hashlib.sha1(SCRIPT.encode()).hexdigest()

# redis-benchmark's default tests: the command that each sends, and the test that fills its key.
DEFAULT_SET = {
    "ping_inline": ("ping", None),
    "ping_mbulk": ("ping", None),
    "set": ("set", None),
    "get": ("get", None),
    "incr": ("incr", None),
    "lpush": ("lpush", None),
    "rpush": ("rpush", None),
    "lpop": ("lpop", "lpush"),
    "rpop": ("rpop", "lpush"),
    "sadd": ("sadd", None),
    "hset": ("hset", None),
    "spop": ("spop", "sadd"),
    "zadd": ("zadd", None),
    "zpopmin": ("zpopmin", "zadd"),
    "lrange_100": ("lrange", "lpush"),
    "lrange_300": ("lrange", "lpush"),
    "lrange_500": ("lrange", "lpush"),
    "lrange_600": ("lrange", "lpush"),
    "mset": ("mset", None),
    "xadd": ("xadd", None),
}
# Commands that are not among those. A value ends each.
_OTHERS = {
    "evalsha": ("EVALSHA", _SHA, 1, "key:__rand_int__"),
    "setex": ("SETEX", "key:__rand_int__", 3600),
}
_CORE = ("get", "set", "incr")


@dataclass(frozen=True)
class Workload:
    test: str
    pipeline: int = 1
    size: int = 32
    keys: int = 100_000
    flags: tuple[str, ...] = ()
    replica: bool = False
    # This server's, in place of --workers.
    workers: int = 0

    @property
    def label(self):
        notes = [
            (self.pipeline > 1, f"pipeline {self.pipeline}"),
            (self.size != 32, f"{self.size // 1000} KB"),
            (self.keys > 100_000, f"{self.keys:,} keys"),
            (self.flags == AOF, "AOF"),
            (self.replica, "replica"),
            (self.workers, f"{self.workers} workers"),
        ]
        return ", ".join([self.test.upper(), *(note for applies, note in notes if applies)])

    @property
    def command(self):
        return self.test if self.test in _OTHERS else DEFAULT_SET[self.test][0]

    @property
    def filled_by(self):
        return None if self.test in _OTHERS else DEFAULT_SET[self.test][1]

    @property
    def requests(self):
        """Enough for about half a second."""
        if self.test.startswith("lrange") or self.size > 10_000:
            return 8_000
        heavy = self.test in ("mset", "evalsha")
        return 50_000 if self.pipeline == 1 else 120_000 if heavy else 400_000

    def arguments(self, requests):
        common = ["-n", requests, "-P", self.pipeline, "-d", self.size, "-r", self.keys]
        if self.test in _OTHERS:
            return [*common, *_OTHERS[self.test], "x" * self.size]
        if self.command == "lrange":
            # Asked for by name, the test would fill the list within the measured run.
            return [*common, "LRANGE", "mylist", 0, int(self.test.partition("_")[2]) - 1]
        return [*common, "-t", self.test]


def _both_pipelines(tests, **traits):
    return [Workload(test, pipeline, **traits) for pipeline in (1, 16) for test in tests]


GROUPS = {
    "core": _both_pipelines(_CORE),
    "default": [Workload(test) for test in DEFAULT_SET if test not in _CORE],
    "default-pipelined": [Workload(test, 16) for test in DEFAULT_SET if test not in _CORE],
    "script": _both_pipelines(["evalsha"]),
    "deadlines": _both_pipelines(["setex"]),
    "sizes": [
        Workload(test, size=size, keys=keys)
        for size, keys in ((1000, 100_000), (100_000, 1000))
        for test in ("get", "set")
    ],
    "aof": _both_pipelines(["set"], flags=AOF),
    "replica": _both_pipelines(["set"], replica=True),
    "workers": [
        workload for count in (2, 4) for workload in _both_pipelines(["get", "set"], workers=count)
    ],
}
