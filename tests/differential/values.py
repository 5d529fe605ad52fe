"""The arguments that fill the templates. Pools are small, so that commands meet each other."""

from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

KEYS = {
    family: [f"{family}1", f"{family}2", f"{{tag}}{family}"]
    for family in ("str", "bits", "hll", "list", "hash", "set", "zset", "lex", "geo", "stream")
}
ALL_KEYS = [key for keys in KEYS.values() for key in keys]
# Destinations for values of any type, which only the commands on keys then read.
SPARE_KEYS = ["spare1", "spare2"]
_MEMBERS = ["a", "b", "c", "ab", "B", "", "1", "2", "3", "10", "-7", "2.5", "z\0\xff", "x" * 70]
_LIBRARY = (
    "#!lua name={0}\n"
    "redis.register_function('{0}', function(k, a) return redis.call('RPUSH', k[1], a[1]) end)"
)
_EXTREMES = [2**31, 2**32, 2**62, 2**63 - 1, -(2**63), -(2**63) + 1]
_YEAR_2200 = 7_258_118_400

JUNK = [
    *["", " ", "0", "1", "2", "-1", "-0", "+1", "01", "1 ", " 1", "1.5", "1e2", "0x10", "1_0"],
    *["inf", "-inf", "nan", "1e400", "(", "(1", "[", "[a", "-", "+", "*", "$", ">", "~", "#"],
    *["0-0", "1-*", "1-2-3", "18446744073709551615-18446744073709551615", "junk", "a\r\nb"],
    *["NX", "XX", "COUNT", "LIMIT", "WITHSCORES", "STORE", "MATCH", "REV", "GET", "KEEPTTL"],
    *map(str, [*_EXTREMES, 2**63, -(2**63) - 1, 2**64]),
]

POOLS = {
    "spare": SPARE_KEYS,
    "any": ALL_KEYS + SPARE_KEYS + ["missing"],
    # One stream that is left alone long enough for its group to get busy.
    "queue": ["queue"],
    "job": ["job1", "job2"],
    "member": _MEMBERS,
    "element": _MEMBERS[5:12] * 3 + _MEMBERS,
    "value": [*_MEMBERS, "0", "41", "1e3", " 1", "ohmytext", "mynewtext", 2**63 - 2, "y" * 100],
    "integer": [*range(-3, 4), 100, -128, 255, 70_000, *_EXTREMES],
    "float": ["1", "-1", "0.5", "-2.25", "0.1", "1e3", "3.0e-2", "1e17", "0"],
    "score": [*range(-2, 5), "1.5", "-0.25", "0.1", "1e20", "1e-7", "inf", "-inf", 2**53 + 2],
    "bound": ["-inf", "+inf", "-inf", "inf", "(inf", "0", "1", "(1", "2", "(3", "-1", "1.5"],
    "edge": ["-", "+", "-", "+", "[a", "(a", "[b", "(c", "[", "(", "[1", "(3"],
    "index": [*range(-4, 6), 0, -1, 20, -20, 100],
    "count": [0, 1, 1, 2, 2, 3, 5, 100],
    "small": range(20),
    "bit": [0, 1],
    "offset": [*range(40), 100, 1000],
    "place": [*range(20), "#0", "#1", "#3", 100],
    "width": ["u1", "i1", "u4", "i5", "u8", "i8", "i16", "u31", "i32", "u63", "i63", "i64"],
    "wait": ["0.001"],
    "db": [0, 0, 1],
    "glob": ["*", "*", "*1", "?", "[a-c]*", "s*", "[^1]", "\\a", "*t?"],
    "type": ["string", "list", "hash", "set", "zset", "stream", "STRING"],
    "length": [0, 1, 50, 200, 200, 1000, 5000, 30_000, 150_000, "0.5"],
    "group": ["g1", "g1", "g2"],
    "consumer": ["c1", "c2", "c3"],
    "idle": [0, 0, 0, 10**7 + 500_000],
    "pattern": ["w_*", "w_*", "#", "nosort", "hash*->a", "str*", "hash*->", "*"],
    "weight": [f"w_{member}" for member in _MEMBERS],
    "library": [_LIBRARY.format("ONE"), _LIBRARY.format("TWO")],
    "script": ["return redis.call('RPUSH', KEYS[1], ARGV[1])"],
    "document": ["document1", "document2"],
    "root": ["$", "."],
    "path": ["$.a", ".b", "$.c[0]", "$.*", "$..a", "$..*", "$.c[?(@>1)]", "$[0:2]", "c"],
    "json": ['{"a":1.50,"b":"x","c":[1,2,true,{"a":[]}]}', '{"a":null}', "[1,[2]]", '"\\u00e9"'],
    "yearly": ["0 0 29 2 *"],
}


class Dump(NamedTuple):
    """Stands for what this command returns when the argument is sent."""

    command: tuple


class Values:
    def __init__(self, chance, peer_port):
        self._chance = chance
        self._peer_port = peer_port
        # Stream ids rise as a run goes on, and the ids that commands name stay near the top.
        self._top_ms = 1

    def make(self, kind):
        """One or more arguments."""
        if kind in KEYS:
            return [self._key(kind)]
        if kind in POOLS:
            return [self._chance.choice(POOLS[kind])]
        made = getattr(self, f"_{kind}")()
        return made if isinstance(made, list) else [made]

    def _key(self, family):
        if self._chance.random() < 0.04:
            # Ranges by name need equal scores, and places need scores that are geohashes.
            alike = {"zset", "lex", "geo"} if family in ("zset", "lex", "geo") else set()
            family = self._chance.choice([other for other in KEYS if other not in alike])
        return self._chance.choices(KEYS[family], [4, 1, 1])[0]

    def _token(self):
        return f"{self._chance.getrandbits(self._chance.choice([4, 40, 90])):x}"

    def _seconds(self):
        """Far from each other and from now, so that no outcome turns on the clock."""
        return self._chance.randrange(1, 10**6) * 1000 if self._chance.random() < 0.95 else -5

    def _ms(self):
        return self._seconds() * 1000

    def _unix(self):
        return _YEAR_2200 + self._chance.randrange(3) if self._chance.random() < 0.95 else 1000

    def _unixms(self):
        return self._unix() * 1000 + self._chance.choice([0, 499, 500])

    def _point(self):
        spread = self._chance.choice([0.01, 1, 1, 1000])
        longitude = self._chance.uniform(max(13 - spread, -180), min(13 + spread, 180))
        latitude = self._chance.uniform(max(38 - spread, -85), min(38 + spread, 85))
        return [f"{longitude:.6f}", f"{latitude:.6f}"]

    def _corner(self):
        return [f"{middle + self._chance.uniform(-2, 2):.6f}" for middle in (13, 38)]

    def _nextid(self):
        self._top_ms += self._chance.random() < 0.4
        return f"{self._top_ms}-{self._chance.randrange(2)}"

    def _newid(self):
        exact = self._nextid()
        if self._chance.random() < 0.004:
            return "*"
        return self._chance.choice([exact, self._top_ms, *[f"{self._top_ms}-*"] * 4])

    def _id(self):
        ms = max(self._top_ms - int(self._chance.expovariate(0.3)), 0)
        return self._chance.choice([ms, f"{ms}-0", f"{ms}-0", f"{ms}-1"])

    def _start(self):
        return self._chance.choice(["-", "-", self._id(), f"({self._id()}"])

    def _end(self):
        return self._chance.choice(["+", "+", self._id(), f"({self._id()}"])

    def _after(self):
        return self._chance.choice(["$", 0, 0, self._id()])

    def _unread(self):
        return self._chance.choice([">", ">", ">", 0, self._id()])

    def _payload(self):
        return Dump(("DUMP", self._chance.choice(ALL_KEYS)))

    def _digest(self):
        return xxh3_64_hexdigest(self._chance.choice(_MEMBERS[:4]).encode())

    def _libraries(self):
        return Dump(("FUNCTION", "DUMP"))

    def _peer(self):
        return ["127.0.0.1", self._peer_port]
