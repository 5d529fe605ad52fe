"""Commands that count distinct elements approximately."""

from collections.abc import Iterable
from typing import Final

from keydbpy.config.settings.hyperloglog import HLL_SPARSE_MAX_BYTES
from keydbpy.datatypes.hyperloglog import counter
from keydbpy.datatypes.hyperloglog.counter import is_counter
from keydbpy.datatypes.hyperloglog.dense import place_of, raised_places
from keydbpy.datatypes.hyperloglog.estimate import cardinality
from keydbpy.datatypes.hyperloglog.sparse import CorruptError
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import INSERT, READ, Keys
from keydbpy.protocol.replies import OK, CommandError, Reply

_CORRUPT: Final = "INVALIDOBJ Corrupted HLL object detected"


@command(
    "pfadd",
    "key [element ...]",
    -2,
    "write denyoom fast @hyperloglog",
    Keys(INSERT),
    about="Add elements to a HyperLogLog.",
)
def pfadd(call: Call, args: list[bytes]) -> Reply:
    found = _counter(call, args[1])
    updated = _raised(call, found or counter.EMPTY, [place_of(element) for element in args[2:]])
    if updated is None and found is not None:
        return 0
    _store(call, args[1], updated or counter.EMPTY)
    return 1


@command(
    "pfcount",
    "key [key ...]",
    -2,
    "readonly may_replicate @hyperloglog",
    Keys("RW access", 1, -1),
    about="Estimate how many distinct elements some HyperLogLogs have seen between them.",
)
def pfcount(call: Call, args: list[bytes]) -> Reply:
    if len(args) > 2:
        return cardinality(_union(_counter(call, key) for key in args[1:]).registers)
    data = _counter(call, args[1])
    if data is None:
        return 0
    estimate = counter.saved_estimate(data)
    if estimate is None:
        estimate = cardinality(_union([data]).registers)
        # A replica's data changes by its primary's records alone.
        if call.client.replaying or not call.status.is_held:
            call.put(args[1], counter.with_estimate(data, estimate), keep_deadline=True)
            call.count_change()
            call.signal(args[1])
    return estimate


@command(
    "pfmerge",
    "destkey [sourcekey ...]",
    -2,
    "write denyoom @hyperloglog",
    Keys("RW access insert"),
    Keys(READ, 2, -1),
    about="Add to one HyperLogLog all that others have seen.",
)
def pfmerge(call: Call, args: list[bytes]) -> Reply:
    union = _union(_counter(call, key) for key in args[1:])
    target = _counter(call, args[1]) or counter.EMPTY
    if union.has_dense:
        merged = counter.with_dense_registers(target, union.registers)
    else:
        merged = _raised(call, target, raised_places(union.registers)) or target
    _store(call, args[1], merged)
    return OK


def _counter(call: Call, key: bytes) -> bytes | None:
    data = call.string(key)
    if data is not None and not is_counter(data):
        raise CommandError("WRONGTYPE Key is not a valid HyperLogLog string value.")
    return data


def _union(counters: Iterable[bytes | None]) -> counter.Union:
    union = counter.Union()
    try:
        for data in counters:
            if data is not None:
                union.add(data)
    except CorruptError:
        raise CommandError(_CORRUPT) from None
    return union


def _raised(call: Call, data: bytes, places: list[tuple[int, int]]) -> bytes | None:
    try:
        return counter.raised(data, places, call.config[HLL_SPARSE_MAX_BYTES])
    except CorruptError:
        raise CommandError(_CORRUPT) from None


def _store(call: Call, key: bytes, data: bytes) -> None:
    call.put(key, counter.without_estimate(data), keep_deadline=True)
    call.changed(key, events.STRING, b"pfadd")
