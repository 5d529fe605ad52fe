"""What two right answers may differ in: order, chance, the clock and internal layout."""

import re

from tests.differential.wire import Frame

# The servers get a command at about the same time, but a loaded machine may stall either.
_SLACK_MS = 120_000
_UNORDERED = {b"KEYS", b"SMEMBERS", b"SINTER", b"SUNION", b"SDIFF", b"HKEYS", b"HVALS"}
_CLOCK_UNITS = {b"TTL": 1000, b"EXPIRETIME": 1000, b"PTTL": 1, b"PEXPIRETIME": 1}
_CLOCK_UNITS |= {b"H" + name: unit for name, unit in _CLOCK_UNITS.items()}
_LAYOUT_FIELDS = {b"radix-tree-keys", b"radix-tree-nodes"}
_CLOCK_FIELDS = {b"idle", b"inactive", b"seen-time", b"active-time"}
# Of Redis 8's XINFO, which it shows for every stream.
_NEWER_FIELDS = {b"idmp-duration", b"idmp-maxsize", b"pids-tracked", b"iids-tracked"}
_NEWER_FIELDS |= {b"iids-added", b"iids-duplicates", b"nacked-count"}

RANDOM = {b"SPOP", b"SRANDMEMBER", b"HRANDFIELD", b"ZRANDMEMBER", b"RANDOMKEY"}
SCANS = {b"SCAN": 1, b"SSCAN": 2, b"HSCAN": 2, b"ZSCAN": 2}
HAS_LEEWAY = {*_UNORDERED, *_CLOCK_UNITS, *RANDOM, *SCANS, b"HGETALL", b"DUMP", b"OBJECT"}
HAS_LEEWAY |= {b"XINFO", b"XPENDING", b"SORT", b"SORT_RO"}


class Near:
    """A time or a span. Negative numbers are codes, and must be equal."""

    def __init__(self, frame, unit_ms=1):
        self.number = int(frame.value)
        self._slack = _SLACK_MS // unit_ms

    def __eq__(self, other):
        if not isinstance(other, Near):
            return False
        slack = self._slack if min(self.number, other.number) >= 0 else 0
        return abs(self.number - other.number) <= slack

    def __repr__(self):
        return f"about {self.number}"


def settled(args, reply):
    """The reply without what is open. Types, lengths and errors always stay."""
    name = args[0]
    if name == b"FUNCTION" and reply.is_error() and b"RESTORE" in map(bytes.upper, args):
        # Of several libraries that exist already, either may be named.
        return Frame(reply.kind, re.sub(rb"\w+ already exists", b"* already exists", reply.value))
    if reply.is_error() or reply.value is None:
        return reply
    if name in _UNORDERED:
        return in_order(reply)
    if name == b"HGETALL":
        return in_order(reply, 2)
    if name in _CLOCK_UNITS and isinstance(reply.value, list):
        return Frame(reply.kind, [settled(args, item) for item in reply.value])
    if name in _CLOCK_UNITS:
        return Frame(reply.kind, Near(reply, _CLOCK_UNITS[name]))
    if name in RANDOM or name in (b"DUMP", b"OBJECT"):
        return shape(reply)
    if name == b"XINFO":
        return stream_facts(reply)
    if name == b"XPENDING" and len(args) > 3:
        return Frame(reply.kind, [_with_time(row, 2) for row in reply.value])
    return reply


def in_order(frame, width=1):
    items = frame.value
    return Frame(frame.kind, sorted(items[at : at + width] for at in range(0, len(items), width)))


def shape(frame):
    if isinstance(frame.value, list):
        return Frame(frame.kind, [shape(item) for item in frame.value])
    return Frame(frame.kind, None if frame.value is None else ...)


def stream_facts(frame, hidden=frozenset()):
    """Any reply of XINFO. The values of the `hidden` fields are left out."""
    if not isinstance(frame.value, list):
        return frame
    items = []
    label = None
    for item in _without_newer_fields(frame.value):
        if label in _LAYOUT_FIELDS or label in hidden:
            items.append(shape(item))
        elif label in _CLOCK_FIELDS:
            items.append(Frame(item.kind, Near(item)))
        elif label == b"pending" and isinstance(item.value, list):
            items.append(Frame(item.kind, [_with_time(row, -2) for row in item.value]))
        else:
            items.append(stream_facts(item, hidden))
        label = item.value if item.kind == "$" else None
    return Frame(frame.kind, items)


def _without_newer_fields(items):
    starts = [
        at for at, item in enumerate(items) if item.kind == "$" and item.value in _NEWER_FIELDS
    ]
    return [item for at, item in enumerate(items) if at not in starts and at - 1 not in starts]


def _with_time(row, position):
    items = list(row.value)
    items[position] = Frame(items[position].kind, Near(items[position]))
    return Frame(row.kind, items)
