"""Reads all that a server holds, through ordinary commands."""

from tests.differential.leeway import Near, in_order, settled, stream_facts

# Damaged commands name no database above these.
DATABASES = range(3)

READERS = {
    b"string": (b"GET",),
    b"list": (b"LRANGE", 0, -1),
    b"set": (b"SMEMBERS",),
    b"hash": (b"HGETALL",),
    b"zset": (b"ZRANGE", 0, -1, "WITHSCORES"),
    b"ReJSON-RL": (b"JSON.GET",),
}
_MEMBER_READERS = {b"set": ("SMEMBERS",), b"hash": ("HKEYS",), b"zset": ("ZRANGE", 0, -1)}
# As in Redis, the journal does not hold when a consumer last asked.
_UNJOURNALED = frozenset((b"seen-time", b"active-time"))


def contents(wire, for_restart=False):
    """By (database, key). For a restart, deadlines are exact and those of members are read."""
    libraries = wire.ask("FUNCTION", "LIST", "WITHCODE")
    found = {"functions": sorted(library.leaves() for library in libraries.value)}
    for db in DATABASES:
        wire.ask("SELECT", db)
        keys = wire.ask("KEYS", "*").leaves()
        kinds = [reply.value for reply in wire.ask_all([("TYPE", key) for key in keys])]
        deadlines = wire.ask_all([("PEXPIRETIME", key) for key in keys])
        for key, kind, deadline in zip(keys, kinds, deadlines, strict=True):
            value = _value(wire, key, kind, for_restart)
            if for_restart:
                found[db, key] = kind, value, deadline, _member_deadlines(wire, key, kind)
            else:
                found[db, key] = kind, value, Near(deadline)
    return found


def differences(left, right):
    places = sorted(left.keys() | right.keys(), key=repr)
    return [(at, left.get(at), right.get(at)) for at in places if left.get(at) != right.get(at)]


def _value(wire, key, kind, for_restart):
    if kind == b"stream":
        facts = wire.ask("XINFO", "STREAM", key, "FULL", "COUNT", 0)
        return stream_facts(facts, _UNJOURNALED if for_restart else frozenset())
    if kind == b"cron":
        return wire.ask("JOB", "INFO", key)
    name, *rest = READERS[kind]
    return settled([name], wire.ask(name, key, *rest))


def _member_deadlines(wire, key, kind):
    if kind not in _MEMBER_READERS:
        return None
    name, *rest = _MEMBER_READERS[kind]
    members = [member.value for (member,) in in_order(wire.ask(name, key, *rest)).value]
    return [Near(left) for left in wire.ask_all([("PTTL", key, member) for member in members])]
