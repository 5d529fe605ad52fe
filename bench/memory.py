"""How much the process grows for each small key."""

import time

from bench import report
from bench.contenders import key, resident_bytes, send_all

_FIELDS = [f"field:{number}" for number in range(5)]


def _values(number):
    return [f"value:{number + offset}" for offset in range(5)]


def _interleaved(first, second):
    return [item for pair in zip(first, second, strict=True) for item in pair]


KINDS = {
    "string of 32 B": lambda number: ("SET", key(number), b"%032d" % number),
    "string with a deadline": lambda number: ("SET", key(number), b"%032d" % number, "EX", 3600),
    "string under maxmemory": lambda number: ("SET", key(number), b"%032d" % number),
    "hash of 5": lambda number: ("HSET", key(number), *_interleaved(_FIELDS, _values(number))),
    "set of 5": lambda number: ("SADD", key(number), *_values(number)),
    "list of 5": lambda number: ("RPUSH", key(number), *_values(number)),
    "sorted set of 5": lambda number: (
        "ZADD",
        key(number),
        *_interleaved(range(5), _values(number)),
    ),
}


_FLAGS = {"string under maxmemory": ("--maxmemory", "8gb", "--maxmemory-policy", "allkeys-lfu")}


def add_options(parser):
    parser.add_argument("--only", default="", help="just the kinds whose name starts with this")


def run(contenders, options):
    count = int(1_000_000 * options.scale)
    rows = []
    for kind, command in KINDS.items():
        if not kind.startswith(options.only):
            continue
        sizes = []
        for contender in contenders:
            report.progress(f"{kind}: {contender.name}")
            with contender.running(*_FLAGS.get(kind, ())) as server:
                before = resident_bytes(server)
                send_all(server, map(command, range(count)))
                time.sleep(0.5)
                sizes.append((resident_bytes(server) - before) / count)
            rows.append({"key": kind, "server": contender.name, "bytes a key": round(sizes[-1])})
            if not contender.is_ours:
                rows[-1]["ours over theirs"] = sizes[0] / sizes[-1]
    return rows
