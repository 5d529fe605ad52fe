"""DUMP and RESTORE."""

from keydbpy.commands.keys import place
from keydbpy.config.settings.cron import CRON_IMPORT
from keydbpy.cron.definition import check_one_slot
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.value import NO_DEADLINE, Stored
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import OVERWRITE, READ, Keys
from keydbpy.memory.frequencies import Frequencies
from keydbpy.persistence.digest import are_alike
from keydbpy.persistence.rdb.payload import dump_value, payload_for_replicas, restore_value
from keydbpy.protocol.numbers import INT64_MAX, format_integer, integer
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply
from keydbpy.slots.arrival import Arrival, check_in_time, is_bringing

_SYNTAX = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"
_BUSY = "BUSYKEY Target key name already exists."
_TRAITS = "write denyoom @keyspace @dangerous"


class _Options:
    def __init__(self, words: list[bytes]) -> None:
        self.replace = False
        self.absolute = False
        self.idle_seconds = -1
        self.frequency = -1
        remaining = words[::-1]
        while remaining:
            word = remaining.pop().upper()
            if word == b"REPLACE":
                self.replace = True
            elif word == b"ABSTTL":
                self.absolute = True
            elif word == b"IDLETIME" and remaining and self.frequency < 0:
                self.idle_seconds = integer(remaining.pop())
                if self.idle_seconds < 0:
                    raise CommandError("ERR Invalid IDLETIME value, must be >= 0")
            elif word == b"FREQ" and remaining and self.idle_seconds < 0:
                self.frequency = integer(remaining.pop())
                if not 0 <= self.frequency <= 255:
                    raise CommandError("ERR Invalid FREQ value, must be >= 0 and <= 255")
            else:
                raise CommandError(SYNTAX_ERROR)


@command("dump", "key", 2, "readonly @keyspace", Keys(READ), about="Serialize a key's value.")
def dump(call: Call, args: list[bytes]) -> Reply:
    value = call.get(args[1])
    return None if value is None else dump_value(value)


@command(
    "restore",
    _SYNTAX,
    -4,
    _TRAITS,
    Keys(OVERWRITE),
    about="Make a key from what DUMP gave.",
    uses=(Frequencies,),
)
@command(
    "restore-asking",
    _SYNTAX,
    -4,
    f"{_TRAITS} asking",
    Keys(OVERWRITE),
    about="RESTORE, as if after ASKING.",
    uses=(Frequencies,),
)
def restore(frequencies: Frequencies, call: Call, args: list[bytes]) -> Reply:
    key, payload = args[1], args[3]
    options = _Options(args[4:])
    is_moving_in = is_bringing(call.client, call.slot_of(key))
    if is_moving_in:
        check_in_time(call.client)
    rival = None if options.replace else call.find(key)
    if rival is not None and not is_moving_in:
        raise CommandError(_BUSY)
    deadline = _deadline(call, args[2], options)
    value = restore_value(payload, call.now(), call.config[CRON_IMPORT])
    if rival is not None and not _gives_way(rival, value):
        if not are_alike(rival, value):
            raise CommandError(_BUSY)
        # They may still differ in deadlines, or in a stream's groups.
        if call.client.extension(Arrival).is_owned_here:
            return OK
    if isinstance(value, Job) and not (call.client.replaying or is_moving_in):
        check_one_slot(call, key, value)
        value = value.copied_for(call.client.user.name)
        payload = dump_value(value)
    if deadline and call.is_past(deadline):
        if call.remove(key):
            call.record([b"DEL", key])
            call.changed(key, events.GENERIC, b"del")
        return OK
    place(call, key, value, deadline or NO_DEADLINE)
    _set_usage(frequencies, call, key, options)
    payload = payload_for_replicas(value, payload)
    call.record([b"RESTORE", key, format_integer(deadline), payload, b"REPLACE", b"ABSTTL"])
    call.changed(key, events.GENERIC, b"restore")
    return OK


def _gives_way(rival: Stored, arriving: Stored) -> bool:
    """An earlier try has left two copies. A job in transit has not changed since."""
    return isinstance(rival, Job) and rival.in_transit and isinstance(arriving, Job)


def _deadline(call: Call, text: bytes, options: _Options) -> int:
    """0 for none."""
    ttl = integer(text)
    if ttl < 0:
        raise CommandError("ERR Invalid TTL value, must be >= 0")
    return ttl if options.absolute or ttl == 0 else min(call.now() + ttl, INT64_MAX)


def _set_usage(frequencies: Frequencies, call: Call, key: bytes, options: _Options) -> None:
    if options.idle_seconds >= 0 and not frequencies.active:
        last_used = max(call.now() // 1000 - options.idle_seconds, 1)
        call.table(key).touch(key, last_used)
    elif options.frequency >= 0 and frequencies.active:
        frequencies.set(call, key, options.frequency)
