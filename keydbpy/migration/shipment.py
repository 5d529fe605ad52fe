"""The keys of one `MIGRATE`, from being packed to being deleted here or kept."""

from collections.abc import Callable
from typing import NamedTuple

from keydbpy.cron.definition import set_in_transit
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.keyspace.table import Table
from keydbpy.migration.channels import Channel, Channels, Target, raise_first
from keydbpy.persistence.rdb.payload import dump_value
from keydbpy.protocol.numbers import format_integer
from keydbpy.protocol.replies import OK, CommandError, ErrorReply, Reply

_NOT_STORED = "MISCONF Errors writing to the AOF file: the keys may not be stored"
_DEMOTED = ErrorReply("READONLY This server became a replica, so it has kept the keys that it sent")


class Order(NamedTuple):
    target: Target
    db: bytes
    seconds: float
    copy: bool
    replace: bool
    in_cluster: bool


class Parcel(NamedTuple):
    position: int
    table: Table
    # Whether this shipment is what holds the job, and not an earlier one whose outcome is unknown.
    holds_job: bool


class Shipment:
    """A job is marked as in transit, durably, before it is sent. Only a clear refusal takes the
    mark off, so whatever is lost or crashes, the job runs on one server at most."""

    def __init__(self, call: Call, keys: list[bytes], order: Order) -> None:
        """It changes nothing yet."""
        self.has_ended = False
        self.parcels: dict[bytes, Parcel] = {}
        self.reply: Reply = OK
        self._order = order
        self._restores: list[list[bytes]] = []
        # For each key that the target has answered: its error, or None.
        self._answers: list[bytes | None] = []
        self._was_sent = False
        for key in dict.fromkeys(keys):
            self._pack(call, key)

    def holds_jobs(self) -> bool:
        return any(parcel.holds_job for parcel in self.parcels.values())

    def writes_on_landing(self) -> bool:
        return not self._order.copy and (None in self._answers or self.holds_jobs())

    def hold_jobs(self, call: Call) -> list[list[bytes]]:
        """Returns the records of that."""
        records = []
        for key, parcel in self.parcels.items():
            job = call.find(key)
            if parcel.holds_job and isinstance(job, Job):
                records.append(set_in_transit(call, key, job, True))
                call.add_effect(call.db, records[-1])
                call.changed_by_server(key)
        return records

    def send(self, channels: Channels, store: Callable[[bool], bool]) -> None:
        """It blocks, and needs no lock. `store` gets the journal written, and synced if asked."""
        order = self._order
        try:
            self._secure(store)
            channel = channels.borrow(order.target, order.db, order.seconds)
            try:
                self._exchange(channel)
            except BaseException:
                channel.close()
                raise
            channels.give_back(order.target, channel)
            raise_first(self._answers)
        except CommandError as error:
            self.reply = error.reply()
        except MemoryError:
            self.reply = ErrorReply("OOM the server could not allocate memory for this command")
        finally:
            self._restores = []
            self.has_ended = True

    def give_up(self, error: str) -> None:
        """In place of `send`."""
        self.reply = ErrorReply(error)
        self.has_ended = True

    def land(self, call: Call, key: bytes) -> None:
        position, table, holds_job = self.parcels[key]
        if call.status.is_replica and not self._order.copy:
            self.reply = _DEMOTED
            return
        # Meanwhile the key may have been flushed, evicted or expired, but not written.
        value = table.get(key) if call.keyspace.is_live(table) else None
        if value is None or self._order.copy:
            return
        is_answered = position < len(self._answers)
        db, call.db = call.db, table.db
        if is_answered and self._answers[position] is None:
            call.watches.touch(table.db, key)
            call.discard(table, key, events.GENERIC, b"del")
        elif holds_job and isinstance(value, Job) and (is_answered or not self._was_sent):
            call.add_effect(table.db, set_in_transit(call, key, value, False))
            call.changed_by_server(key)
        call.db = db

    def after_landing(self, call: Call, finish: Callable[[], None]) -> None:
        """Have the sender answered."""
        call.after_commit(finish)

    def _secure(self, store: Callable[[bool], bool]) -> None:
        if not store(self.holds_jobs()):
            raise CommandError(_NOT_STORED)

    def _exchange(self, channel: Channel) -> None:
        self._was_sent = True
        channel.exchange(self._restores, self._order.seconds, self._answers)

    def _pack(self, call: Call, key: bytes) -> None:
        value = call.get(key)
        if value is None:
            return
        holds_job = False
        if isinstance(value, Job) and not self._order.copy:
            holds_job = not value.in_transit
            value = value.copied_for(value.user)
            value.in_transit = False
        deadline = call.deadline(key)
        ttl = 0 if deadline == NO_DEADLINE else max(deadline - call.now(), 1)
        word = b"RESTORE-ASKING" if self._order.in_cluster else b"RESTORE"
        restore = [word, key, format_integer(ttl), dump_value(value)]
        self.parcels[key] = Parcel(len(self._restores), call.table(key), holds_job)
        self._restores.append([*restore, b"REPLACE"] if self._order.replace else restore)
