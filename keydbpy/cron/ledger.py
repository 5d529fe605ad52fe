"""Writes what a run did to its job into the key, the journal and the wheel."""

from typing import Final

from keydbpy.cron.finished import Finished
from keydbpy.cron.registry import Hint, Registry
from keydbpy.cron.slots import OVER, is_over
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import RECORD, STEP, pack_step
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.journal import Journal


class Ledger:
    """Its methods add to the current unit, with `call.db` as the job's database."""

    def __init__(self, journal: Journal, registry: Registry, finished: Finished) -> None:
        self._journal: Final = journal
        self._registry: Final = registry
        self._finished: Final = finished

    def open_step(self, call: Call, name: bytes) -> list[bytes]:
        """Take a place in the unit's record, which `close_step` fills."""
        effect = [RECORD, name, STEP, b""]
        call.add_effect(call.db, effect)
        return effect

    def close_step(
        self,
        call: Call,
        effect: list[bytes],
        hint: Hint,
        job: Job,
        outcome: bytes,
        microseconds: int,
    ) -> None:
        """`outcome` is a packed run and its error, or empty. A job that is over is removed."""
        name = hint.name
        if is_over(job, call.now()):
            job.wake = OVER
        if self._journal.active:
            effect[3] = pack_step(job, microseconds) + outcome
        if job.wake == OVER:
            call.table(name).remove(name)
            call.add_effect(call.db, [b"DEL", name])
            self._finished.add(call.db, name, job, call.now())
            call.notify(name, events.GENERIC, b"del")
        else:
            self._registry.arm(hint, job, job.wake)
        call.changed_by_server(name)
