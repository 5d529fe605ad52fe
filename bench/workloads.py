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
# For many small collections: a key and what follows it, with values of the workload's size.
_KEY, _MEMBER, _VALUE = "small:__rand_int__", "element:__rand_int__", object()
_SMALL_FORMS = {
    "hset": (_MEMBER, _VALUE),
    "sadd": (_MEMBER,),
    "spop": (),
    "zadd": ("__rand_int__", _MEMBER),
    "zpopmin": (),
    "lpush": (_VALUE,),
    "rpush": (_VALUE,),
    "lpop": (),
    "rpop": (),
    "xadd": ("*", "myfield", _VALUE),
}
_CORE = ("get", "set", "incr")
_ACL = ("--user", "default", "on", "nopass", "~key:*", "~my*", "+@all", "-shutdown")
_LFU = ("--maxmemory", "4gb", "--maxmemory-policy", "allkeys-lfu")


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
    # Over `keys` small collections. Otherwise a collection's command works on one large key.
    small: bool = False

    @property
    def label(self):
        notes = [
            (self.pipeline > 1, f"pipeline {self.pipeline}"),
            (self.size != 32, f"{self.size // 1000} KB"),
            (self.keys > 100_000, f"{self.keys:,} keys"),
            (self.small, "small keys"),
            (self.flags == AOF, "AOF"),
            (self.flags == _ACL, "restricted user"),
            (self.flags == _LFU, "LFU"),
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
        if self.small:
            return [*common, *self._small_form(self.test)]
        if self.test in _OTHERS:
            return [*common, *_OTHERS[self.test], "x" * self.size]
        if self.command == "lrange":
            # Asked for by name, the test would fill the list within the measured run.
            return [*common, "LRANGE", "mylist", 0, int(self.test.partition("_")[2]) - 1]
        return [*common, "-t", self.test]

    def filling(self, requests):
        """The arguments of a run that comes before the measured one, if any does."""
        if self.small:
            # About two members in each key, and enough more for those that are to be taken.
            count = 2 * self.keys + (requests if self.filled_by else 0)
            form = self._small_form(self.filled_by or self.test)
            return ["-n", count, "-P", 64, "-r", self.keys, *form]
        if self.filled_by:
            return ["-t", self.filled_by, "-n", requests, "-P", 64, "-r", 10**9, "-d", 32]
        return []

    def _small_form(self, test):
        rest = ["x" * self.size if word is _VALUE else word for word in _SMALL_FORMS[test]]
        return [test.upper(), _KEY, *rest]


def _both_pipelines(tests, **traits):
    return [Workload(test, pipeline, **traits) for pipeline in (1, 16) for test in tests]


GROUPS = {
    "core": _both_pipelines(_CORE),
    "default": [Workload(test) for test in DEFAULT_SET if test not in _CORE],
    "default-pipelined": [Workload(test, 16) for test in DEFAULT_SET if test not in _CORE],
    "small-keys": [Workload(test, small=True) for test in _SMALL_FORMS],
    "small-keys-pipelined": [Workload(test, 16, small=True) for test in _SMALL_FORMS],
    "script": _both_pipelines(["evalsha"]),
    "deadlines": _both_pipelines(["setex"]),
    "sizes": [
        Workload(test, size=size, keys=keys)
        for size, keys in ((1000, 100_000), (100_000, 1000))
        for test in ("get", "set")
    ],
    "aof": _both_pipelines(["set"], flags=AOF),
    "replica": _both_pipelines(["set"], replica=True),
    "settings": [Workload("get", 16, flags=flags) for flags in (_ACL, _LFU)],
    "workers": [
        workload for count in (2, 4) for workload in _both_pipelines(["get", "set"], workers=count)
    ],
}
