"""The scripts that have run for long: who gets BUSY, and which to kill."""

from typing import Final, Protocol

from keydbpy.engine import flags as flag
from keydbpy.engine.client import Client
from keydbpy.engine.command import BY_INDEX
from keydbpy.engine.gates import Cause, Gates
from keydbpy.engine.status import ServerStatus
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply
from shards.native import Lock


class LongRun(Protocol):
    @property
    def names_no_key(self) -> bool: ...

    @property
    def started(self) -> float: ...

    def busy_error(self) -> str: ...

    def kill(self, as_function: bool) -> None: ...

    def is_run_of(self, db: int, name: bytes) -> bool: ...

    def kill_job(self) -> None: ...

    def pause_job(self) -> None: ...


class Watchdog:
    """`mutex` guards the lists, and makes a kill and a long run's first write exclude each other.

    Only the gates' and the mailboxes' own mutexes are taken under it. A thread has one run at most.
    """

    def __init__(self, gates: Gates, status: ServerStatus) -> None:
        self.busy_after_seconds = float("inf")
        self.mutex: Final = Lock()
        self._gates: Final = gates
        self._status: Final = status
        # Oldest first. Both are replaced, never changed, so they are read without the mutex.
        self.long: list[LongRun] = []
        self.busy: list[LongRun] = []

    def set_threshold(self, milliseconds: int) -> None:
        self.busy_after_seconds = milliseconds / 1000 if milliseconds else float("inf")

    def note_long(self, run: LongRun) -> None:
        with self.mutex:
            self.long = sorted([*self.long, run], key=lambda other: other.started)

    def note_busy(self, run: LongRun) -> None:
        with self.mutex:
            self.busy = [*self.busy, run]
            self._set_gate()

    def forget(self, run: LongRun) -> None:
        with self.mutex:
            self.long = [other for other in self.long if other is not run]
            if run in self.busy:
                self.busy = [other for other in self.busy if other is not run]
                self._set_gate()

    def kill(self, as_function: bool) -> None:
        """All that are past the threshold, or else the oldest. It fails if one lives on."""
        errors = []
        with self.mutex:
            runs = self.busy or self.long[:1]
            for run in runs:
                try:
                    run.kill(as_function)
                except CommandError as error:
                    errors.append(error.args[0])
        if errors or not runs:
            raise CommandError(
                errors[0] if errors else "NOTBUSY No scripts in execution right now."
            )

    def stop_job(self, db: int, name: bytes, at_once: bool) -> bool:
        """Kill a job's long run, or have the job paused after it. False if it has none."""
        with self.mutex:
            for run in self.long:
                if run.is_run_of(db, name):
                    if at_once:
                        run.kill_job()
                    else:
                        run.pause_job()
                    return True
        return False

    def _set_gate(self) -> None:
        if self.busy:
            self._status.busy_error = ErrorReply(self.busy[0].busy_error())
            self._gates.close(Cause.BUSY, self._gate)
        else:
            self._gates.open(Cause.BUSY)

    def _gate(self, client: Client, flags: int) -> Reply:
        """Most requests pass, and get BUSY only if they then need what a busy script holds.

        Sentinel and health checks find a stuck script by PING, and SHUTDOWN could not save. A
        script that names no key says nothing of what it is about, and stops everyone as in Redis.
        """
        if flags & flag.ALLOW_BUSY:
            return None
        stops_all = any(run.names_no_key for run in self.busy)
        if stops_all or BY_INDEX[client.last_command].name in ("ping", "shutdown"):
            return self._status.busy_error
        return None
