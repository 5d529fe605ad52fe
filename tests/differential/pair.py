"""Sends one command to this server and to Redis, and says how they differed."""

from tests.differential import leeway
from tests.differential.contents import READERS, contents, differences
from tests.differential.values import JUNK, POOLS, Dump
from tests.differential.wire import Frame, Wire

_SCRIPT = "return redis.pcall(unpack(ARGV))"
_MARK = b"__mark__"
_XADD_WORDS = {b"NOMKSTREAM": 1, b"MAXLEN": 2, b"MINID": 2, b"LIMIT": 2}
_XADD_WORDS |= {b"KEEPREF": 1, b"DELREF": 1, b"ACKED": 1}


class Side:
    """One server's connections: for the commands, for their events, and for looking at data."""

    def __init__(self, server, protocol):
        self.wire = Wire(server, protocol)
        self.inspector = Wire(server, protocol)
        self._listener = Wire(server, 2)
        self._listener.ask("PSUBSCRIBE", "__*")

    def send(self, args, route):
        if route == "script":
            return self.wire.ask("EVAL", _SCRIPT, 0, *args)
        if route == "transaction":
            _, queued, outcome = self.wire.ask_all([["MULTI"], args, ["EXEC"]])
            return (
                Frame("-", queued.value + outcome.value) if queued.is_error() else outcome.value[0]
            )
        return self.wire.ask(*args)

    def events(self):
        """Since the last call. When a key that is past its deadline goes is left open."""
        self.wire.ask("PUBLISH", _MARK, "")
        found = []
        while (message := self._listener.read().leaves())[2] != _MARK:
            if not message[2].endswith(b":expired"):
                found.append(message[2:])
        return found

    def scan(self, args, route):
        """A whole iteration, where the command starts one."""
        position = leeway.SCANS[args[0]]
        reply = self.send(args, route)
        if reply.is_error() or args[position] != b"0":
            return reply if reply.is_error() else reply.kind
        cursor, page = reply.value
        items = list(page.value)
        while cursor.value != b"0":
            cursor, page = self.wire.ask(
                *args[:position], cursor.value, *args[position + 1 :]
            ).value
            items += page.value
        is_paired = args[0] in (b"HSCAN", b"ZSCAN") and not _names_only(args)
        if args[0] == b"ZSCAN" and is_paired:
            # Here alone, Redis spells a score by how the set is stored.
            items[1::2] = [Frame(score.kind, float(score.value)) for score in items[1::2]]
        return cursor, leeway.in_order(Frame(page.kind, items), 2 if is_paired else 1)

    def stop_listening(self):
        self._listener.close()

    def close(self):
        for wire in (self.wire, self.inspector, self._listener):
            wire.close()


class Pair:
    def __init__(self, ours, redis, protocol):
        self.ours = Side(ours, protocol)
        self.redis = Side(redis, protocol)

    def compare(self, args, route, any_error=False):
        """None, or (what, ours, Redis's). `route` is "direct", "transaction" or "script".

        With `any_error`, two errors are alike whatever they say.
        """
        args = self.filled(args)
        if self._ranges_by_name_over_scores(args):
            return None
        if args[0] == b"DBSIZE":
            # A key that is past its deadline counts until something notices it.
            for side in (self.ours, self.redis):
                side.wire.ask_all([["SCAN", 0, "COUNT", 10**6], ["EXISTS", *POOLS["any"], *JUNK]])
        if args[0] in leeway.SCANS:
            replies = self.ours.scan(args, route), self.redis.scan(args, route)
        else:
            replies = self._replies(args, route)
        events = self.ours.events(), self.redis.events()
        refusals = [isinstance(reply, Frame) and reply.is_error() for reply in replies]
        if replies[0] != replies[1] and not (any_error and all(refusals)):
            return "reply", *replies
        return ("events", *events) if events[0] != events[1] and args[0] != b"SPOP" else None

    def data_differences(self):
        return differences(contents(self.ours.inspector), contents(self.redis.inspector))

    def empty(self):
        for side in (self.ours, self.redis):
            side.wire.ask_all([["FLUSHALL"], ["FUNCTION", "FLUSH"], ["SELECT", 0]])
            side.events()

    def filled(self, args):
        ask = self.redis.wire.ask
        return [ask(*arg.command).value or b"" if isinstance(arg, Dump) else arg for arg in args]

    def _replies(self, args, route):
        name = args[0]
        pool = self._pool(args) if name in leeway.RANDOM else None
        open_order = name.startswith(b"SORT") and self._sorts_loosely(args)
        if open_order and b"STORE" in map(bytes.upper, args):
            return None, None
        ours = self.ours.send(args, route)
        if name == b"XADD" and ours.kind == "$" and ours.value:
            args = _with_id(args, ours.value)
        theirs = self.redis.send(args, route)
        if name == b"PFADD" and theirs.is_error() and theirs.value.startswith(b"INVALIDOBJ"):
            # Redis keeps the elements that it added before it met the damage.
            for side in (self.ours, self.redis):
                side.wire.ask("DEL", args[1])
        if open_order and ours.kind == theirs.kind == "*":
            if b"LIMIT" in map(bytes.upper, args):
                return len(ours.value), len(theirs.value)
            return sorted(map(repr, ours.value)), sorted(map(repr, theirs.value))
        if pool is not None and not ours.is_error():
            if not pool.issuperset(ours.leaves()):
                return ours, f"some of {pool}"
            if name == b"SPOP" and not theirs.is_error():
                self._pop_alike(args[1], ours.leaves(), theirs.leaves())
        return leeway.settled(args, ours), leeway.settled(args, theirs)

    def _pool(self, args):
        """All that a random choice may give."""
        ask = self.redis.wire.ask
        if args[0] == b"RANDOMKEY" or len(args) == 1:
            return set(ask("KEYS", "*").leaves())
        name, *rest = READERS.get(ask("TYPE", args[1]).value, ("TYPE",))
        return set(ask(name, args[1], *rest).leaves())

    def _pop_alike(self, key, ours, theirs):
        if set(ours) != set(theirs):
            self.redis.wire.ask_all([["SADD", key, *theirs], ["SREM", key, *ours]])

    def _ranges_by_name_over_scores(self, args):
        """A range of names means nothing unless every score is the same."""
        if b"LEX" not in args[0] and b"BYLEX" not in map(bytes.upper, args):
            return False
        key = args[2:3] if args[0] == b"ZRANGESTORE" else args[1:2]
        scored = self.redis.wire.ask("ZRANGE", *key, 0, -1, "WITHSCORES")
        return len(set(scored.leaves()[1::2])) > 1

    def _sorts_loosely(self, args):
        """Redis gives no order to ties under BY with ALPHA, nor to a set that it does not sort."""
        words = [arg.upper() for arg in args]
        if b"BY" not in words[2:]:
            return False
        patterns = [words[at + 1] for at in range(2, len(words) - 1) if words[at] == b"BY"]
        if all(b"*" in pattern for pattern in patterns):
            return b"ALPHA" in words
        return b"STORE" not in words and self.redis.wire.ask("TYPE", args[1]).value == b"set"


def _names_only(args):
    words = iter(map(bytes.upper, args[3:]))
    return any(word in (b"NOVALUES", b"NOSCORES") or next(words, None) is None for word in words)


def _with_id(args, entry_id):
    """Redis is given the id that our clock chose, where `*` stands for the id."""
    position = 2
    while position < len(args) and args[position].upper() in _XADD_WORDS:
        position += _XADD_WORDS[args[position].upper()]
        position += args[position - 1] in (b"~", b"=")
    if args[position : position + 1] != [b"*"]:
        return args
    return [*args[:position], entry_id, *args[position + 1 :]]
