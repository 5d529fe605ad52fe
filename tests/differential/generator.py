"""Turns a seed into commands: mostly well formed, and some damaged at random."""

import random
import re
from itertools import pairwise

from tests.differential.templates import PHRASES
from tests.differential.values import JUNK, Dump, Values

MAY_WAIT = (b"BL", b"BR", b"BZ", b"XREAD")

_TOKEN = re.compile(r"[\[\]<>{}|]|[^\s\[\]<>{}|]+")
_CLOSERS = {"[": "]", "<": ">", "{": "}"}
_DAMAGED_SHARE = 0.25
# For about this many commands, half come from one family, so that deep states are reached.
_DWELL = 200
# Damage could aim the first at another address, and give the others a job that is soon due.
_NEVER_DAMAGED = {b"MIGRATE", b"KEYDB.CRON", b"JOB", b"EXPIREMEMBER"}

# Where a number is a span of time: by position, and after these words.
_SPAN_POSITIONS = {
    **dict.fromkeys([b"SETEX", b"PSETEX", b"EXPIRE", b"PEXPIRE", b"RESTORE"], 2),
    **dict.fromkeys([b"RESTORE-ASKING", b"HEXPIRE", b"HPEXPIRE"], 2),
    **dict.fromkeys([b"XCLAIM", b"XAUTOCLAIM"], 4),
}
_SPAN_WORDS = {b"EX", b"PX", b"IDLE"}
_WITH_MEMBER_FORM = {b"TTL", b"PTTL", b"PERSIST"}
# Where a large number asks for that much memory or output.
_SIZED = {b"SETRANGE", b"SETBIT", b"BITFIELD", b"BITOP", b"SRANDMEMBER", b"HRANDFIELD"}
_SIZED |= {b"ZRANDMEMBER"}


def forms(templates):
    """(weight, tokens) for each line."""
    for line in filter(None, templates.splitlines()):
        weight, form = re.fullmatch(r"(?:([0-9.]+) )?(.*)", line).groups()
        yield float(weight or 2), _TOKEN.findall(form)


def command_names(templates):
    """In the command table's spelling, with and without a subcommand: `xgroup|create`."""
    names = set()
    for _, tokens in forms(templates):
        words = tokens[2 : tokens.index(">")] if tokens[1:2] == ["<"] else tokens[1:2]
        names |= {tokens[0].lower(), *(f"{tokens[0]}|{word}".lower() for word in words)}
    return names


class Generator:
    def __init__(self, seed, templates, peer_port):
        self.chance = random.Random(seed)
        self._values = Values(self.chance, peer_port)
        self._all = list(forms(templates))
        self._families = [list(forms(paragraph)) for paragraph in templates.split("\n\n")]
        self._family = self._all

    def command(self):
        """The arguments, and whether they were damaged."""
        if self.chance.random() < 1 / _DWELL:
            (self._family,) = self.chance.choices(self._families, list(map(len, self._families)))
        weights, choices = zip(*self.chance.choice([self._family, self._all]), strict=True)
        while True:
            (tokens,) = self.chance.choices(choices, weights)
            args = [_as_bytes(arg) for arg in self._expand(tokens)]
            damaged = args[0] not in _NEVER_DAMAGED and self.chance.random() < _DAMAGED_SHARE
            if damaged:
                for _ in range(self.chance.choice([1, 1, 2])):
                    self._damage(args)
            if not (damaged and _is_hazard(args)) and not _trips_redis(args):
                return args, damaged

    def _expand(self, tokens):
        args = []
        position = 0
        while position < len(tokens):
            token = tokens[position]
            position += 1
            if token in _CLOSERS:
                choices, position = _group(tokens, position)
                times = {"[": (0, 1), "<": (1, 1), "{": (1, 4)}[token]
                for _ in range(self.chance.randint(*times)):
                    args += self._expand(self.chance.choice(choices))
            elif token in PHRASES:
                args += self._expand(_TOKEN.findall(PHRASES[token]))
            else:
                args += self._values.make(token) if token.islower() else [token]
        return args

    def _damage(self, args):
        chance = self.chance
        junk = chance.choice(JUNK).encode()
        how = chance.choice(["replace"] * 5 + ["insert", "add", "drop", "cut", "repeat", "lower"])
        if how == "add" or len(args) == 1:
            args.append(junk)
            return
        position = chance.randrange(1, len(args))
        if how == "replace":
            args[max(position, min(2, len(args) - 1))] = junk
        elif how == "insert":
            args.insert(position + 1, junk)
        elif how == "drop":
            del args[position]
        elif how == "cut":
            del args[position:]
        elif how == "repeat":
            args += args[position : position + chance.randint(1, 3)]
        elif isinstance(args[position], bytes):
            args[position] = args[position].lower()


def _group(tokens, start):
    """The choices between a bracket and its partner, and the position after that."""
    choices = [[]]
    depth = 0
    for position in range(start, len(tokens)):
        token = tokens[position]
        depth += (token in _CLOSERS) - (token in _CLOSERS.values())
        if depth < 0:
            return choices, position + 1
        if token == "|" and depth == 0:
            choices.append([])
        else:
            choices[-1].append(token)
    raise ValueError(f"a bracket is left open in {' '.join(tokens)}")


def _as_bytes(arg):
    return arg if isinstance(arg, Dump) else str(arg).encode("latin-1")


def _is_hazard(args):
    """Whether the outcome would turn on the clock, take gigabytes or be known to differ."""
    if args[0] in _WITH_MEMBER_FORM and len(args) >= 3:
        return True
    if args[0].startswith(MAY_WAIT) and b"1e400" in args:
        # Both refuse such a timeout, in different words.
        return True
    words = [arg if isinstance(arg, bytes) else b"" for arg in args]
    spans = [after for word, after in pairwise(words) if word.upper() in _SPAN_WORDS]
    if words[0] in _SPAN_POSITIONS:
        spans += words[_SPAN_POSITIONS[words[0]] :][:1]
    if any(span.isdigit() and 0 < int(span) < 2**62 and int(span) % 1000 for span in spans):
        return True
    # Both refuse the two ends of the 64-bit range at once.
    sizes = [abs(number) for number in _numbers(args) if -(2**63) < number < 2**63 - 1]
    return words[0] in _SIZED and max(sizes, default=0) > 10**5


def _trips_redis(args):
    """Faults of Redis that this server does not copy."""
    if args[0] == b"LSET":
        # It cuts the index to 32 bits.
        return any(abs(number) >= 2**31 for number in _numbers(args[2:3]))
    if args[0] == b"BITFIELD":
        # It can saturate upwards from the lowest numbers.
        return bool({b"SAT", b"sat"} & set(args)) and min(_numbers(args), default=0) < -(2**62)
    if {b"ENTRIESREAD", b"ENTRIESADDED", b"RETRYCOUNT"} & set(args):
        # Its counters overflow.
        return 2**63 - 1 in _numbers(args)
    # It cuts a subcommand's name at a zero byte when it quotes it.
    return args[0] == b"FUNCTION" and any(isinstance(arg, Dump) for arg in args[:2])


def _numbers(args):
    return [int(arg) for arg in args if isinstance(arg, bytes) and re.fullmatch(rb"-?[0-9]+", arg)]
