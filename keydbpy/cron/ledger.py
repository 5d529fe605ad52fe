"""Writes what a run did to its job into the key, the journal and the wheel."""

from typing import Final

from keydbpy.cron.endings import Endings
from keydbpy.cron.registry import Hint, Registry, hint_of
from keydbpy.cron.slots import OVER, is_over
from keydbpy.cron.slots import settle as settle_wake
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import ROW
from keydbpy.datatypes.job_format import EDIT, RECORD, STEP, pack_step
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.journal import Journal


class Ledger:
    """Its methods add to the current unit, with `call.db` as the job's database."""

    def __init__(self, journal: Journal, registry: Registry, endings: Endings) -> None:
        self._journal: Final = journal
        self._registry: Final = registry
        self._endings: Final = endings

    def is_journaled(self) -> bool:
        return self._journal.active

    def add_edit(self, call: Call, job: Job, edit: bytes) -> None:
        """Right after a change to its dossier, wherever its own script has left the job."""
        hint = hint_of(job)
        if hint is not None and hint.home.table is not None:
            call.add_effect(hint.home.table.db, [RECORD, hint.name, EDIT, edit])

    def keep(self, call: Call, job: Job, row: bytes) -> None:
        """Put a packed row in the job's history."""
        job.own_dossier().keep(row, job.plan.rows_kept())
        if self._journal.active:
            self.add_edit(call, job, ROW + row)

    def settle(
        self, call: Call, hint: Hint, job: Job, outcome: bytes = b"", microseconds: int = 0
    ) -> None:
        """A whole step, for a job whose open runs or backfill have changed."""
        name = hint.name
        settle_wake(job, name)
        self.close_step(call, self.open_step(call, name), hint, job, outcome, microseconds)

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
            self._registry.retire(job)
            call.table(name).remove(name)
            call.add_effect(call.db, [b"DEL", name])
            self._endings.over(call, name, job)
            call.notify(name, events.GENERIC, b"del")
        else:
            self._registry.arm(hint, job, job.wake)
        call.changed_by_server(name)
