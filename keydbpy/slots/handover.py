"""A `MIGRATE` from a slot that has a hold, and so has jobs."""

from collections.abc import Callable
from functools import partial
from typing import Final

from keydbpy.cron.definition import forget_letter
from keydbpy.engine.call import Call
from keydbpy.engine.engine import Engine
from keydbpy.keyspace.dead_letters import DeadLetter
from keydbpy.migration.channels import Channel, raise_first
from keydbpy.migration.migrations import Schedule
from keydbpy.migration.shipment import Order, Parcel, Shipment
from keydbpy.protocol.replies import CommandError, to_text
from keydbpy.slots.safeguard import Safeguard
from shards.routing import locks_of

IMPORT: Final = b"KEYDBPY.IMPORT"


class _Gone:
    """Stands for deleted keys until no restart or failover can bring them back. A client that was
    sent on to the target any sooner could change a copy there that is not the only one."""

    def __init__(self) -> None:
        self.has_ended = False

    def land(self, call: Call, key: bytes) -> None:
        """There is nothing left to do."""


class Handover(Shipment):
    """The target holds the slot before it gets a key, and nothing is deleted here until its
    disk and its replicas have it. Jobs keep their users, and dead letters go with their names.
    """

    def __init__(
        self,
        call: Call,
        keys: list[bytes],
        order: Order,
        source: str,
        engine: Engine,
        safeguard: Safeguard,
        schedule: Schedule,
    ) -> None:
        """`source` is this node's id."""
        super().__init__(call, keys, order)
        self._command: Final = [IMPORT, b"%d" % call.slot_of(keys[0])]
        self._source: Final = source
        self._engine: Final = engine
        self._schedule: Final = schedule
        self._safeguard: Final = safeguard
        self._letters: Final[dict[bytes, DeadLetter]] = {}
        self._is_confirmed = False
        # The places of jobs that an earlier try may have delivered. They have not changed since.
        self._sent_before: Final = [
            parcel.position
            for key, parcel in self.parcels.items()
            if parcel.table.is_job(key) and not parcel.holds_job
        ]
        for key in keys:
            if (letter := engine.dead_letters.find(0, key)) is not None:
                self._letters[key] = letter
                self.parcels.setdefault(key, Parcel(len(keys), call.table(key), False))

    def writes_on_landing(self) -> bool:
        return self._is_confirmed or super().writes_on_landing()

    def land(self, call: Call, key: bytes) -> None:
        super().land(call, key)
        if self._is_confirmed and key in self._letters and not call.status.is_replica:
            forget_letter(self._engine.dead_letters, call, key)

    def after_landing(self, call: Call, finish: Callable[[], None]) -> None:
        if not self._is_confirmed:
            return super().after_landing(call, finish)
        gone, keys, transits = _Gone(), list(self.parcels), self._engine.transits

        def let_go(call: Call) -> None:
            for key in keys:
                transits.land(call, gone, key)
            call.after_commit(finish)

        def end(error: str) -> None:
            gone.has_ended = True
            self._schedule(locks_of(keys), let_go)

        transits.add(gone, keys)
        return call.after_commit(partial(self._safeguard.when_safe, end, self._order.seconds))

    def _secure(self, store: Callable[[bool], bool]) -> None:
        if error := self._safeguard.wait(self._order.seconds):
            raise CommandError(error)

    def _exchange(self, channel: Channel) -> None:
        seconds, errors = self._order.seconds, list[bytes | None]()
        channel.exchange([[*self._command, b"BEGIN", self._source.encode()]], seconds, errors)
        if errors[0] is not None:
            raise CommandError(f"ERR The target cannot take a slot with jobs: {to_text(errors[0])}")
        letters = [[*self._command, b"LETTER", it.name, it.data] for it in self._letters.values()]
        self._was_sent = True
        answers: list[bytes | None] = []
        channel.exchange([*self._restores, *letters, [*self._command, b"END"]], seconds, answers)
        raise_first(answers[len(self._restores) :])
        self._answers = answers[: len(self._restores)]
        for position in self._sent_before:
            if (answers[position] or b"").startswith(b"BUSYKEY"):
                self._answers[position] = None
        self._is_confirmed = True
