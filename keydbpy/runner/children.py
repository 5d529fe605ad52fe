"""Child processes. Each leads a process group, so that stopping it stops what it has started."""

import asyncio
import os
import pwd
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, cast

from keydbpy.runner import guard
from keydbpy.runner.task import KEPT_BYTES

# From SIGTERM to SIGKILL.
_GRACE_SECONDS = 5
# What a child has left running in the background may hold its output open for ever.
_LAST_OUTPUT_SECONDS = 1


class Guard:
    """The runner's end of `guard.py`, which starts with the first child."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._serials = count()

    def admit(self) -> int:
        """Returns the serial number for a child that is about to start."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", guard.__file__],
                stdin=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        return next(self._serials)

    def tell(self, serial: int, group: int) -> None:
        """It takes no lock, so a child may call it between its fork and its exec."""
        assert self._process and self._process.stdin
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"%d %d\n" % (serial, group))

    def close(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            self._process.wait()


class Child(asyncio.SubprocessProtocol):
    def __init__(self, watcher: Guard) -> None:
        self._guard = watcher
        self._serial = watcher.admit()
        self._output = b""
        self._exited = asyncio.Event()
        self._closed = asyncio.Event()

    def announce(self) -> None:
        """Runs in the child, so that no moment of its work is unknown to the guard."""
        self._guard.tell(self._serial, os.getpid())

    def withdraw(self) -> None:
        self._guard.tell(self._serial, 0)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._output = (self._output + data)[-KEPT_BYTES:]

    def process_exited(self) -> None:
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()

    @property
    def output(self) -> bytes:
        """The end of it."""
        return self._output.strip()

    @property
    def has_exited(self) -> bool:
        return self._exited.is_set()

    def send_input(self, data: bytes) -> None:
        pipe = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        pipe.write(data)
        pipe.write_eof()

    async def wait(self) -> int:
        """The exit status, or the negative of the signal that ended it."""
        await self._exited.wait()
        await _wait_at_most(_LAST_OUTPUT_SECONDS, self._closed)
        self._release()
        return self._transport.get_returncode() or 0

    async def stop(self) -> None:
        try:
            self._signal(signal.SIGTERM)
            await _wait_at_most(_GRACE_SECONDS, self._closed)
        finally:
            self._signal(signal.SIGKILL)
            await _wait_at_most(_GRACE_SECONDS, self._exited)
            self._release()

    def _signal(self, number: int) -> None:
        # Once released, the group's number may be another's.
        if not self._transport.is_closing():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), number)

    def _release(self) -> None:
        self.withdraw()
        self._transport.close()


@dataclass(frozen=True)
class Launcher:
    """Where, as whom and with what environment a queue's processes run."""

    guard: Guard
    directory: Path
    inherited: Mapping[str, str]
    variables: Mapping[str, str]
    # None for the runner's own.
    user: pwd.struct_passwd | None
    # Held while a process starts. That blocks the loop, which must renew leases between any two.
    _starting: asyncio.Lock = field(default_factory=asyncio.Lock)

    def environment(self) -> dict[str, str]:
        return {**self.inherited, **self.variables}

    async def start(self, words: Sequence[str], facts: Mapping[str, str], **files: Any) -> Child:
        """Raises `OSError`."""
        async with self._starting:
            return await self._start(words, facts, files)

    async def _start(
        self, words: Sequence[str], facts: Mapping[str, str], files: Mapping[str, Any]
    ) -> Child:
        identity: dict[str, Any] = {}
        if self.user:
            groups = os.getgrouplist(self.user.pw_name, self.user.pw_gid)
            identity = {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": groups}
        child = Child(self.guard)
        spawning = asyncio.get_running_loop().subprocess_exec(
            lambda: child,
            words[0],
            *words[1:],
            cwd=self.directory,
            env={**self.environment(), **facts},
            start_new_session=True,
            preexec_fn=child.announce,
            **identity,
            **files,
        )
        # Were it cancelled, asyncio would kill the process but not those that it has started.
        spawned = asyncio.create_task(spawning)
        try:
            await asyncio.shield(spawned)
        except BaseException:
            with suppress(Exception):
                await spawned
                await child.stop()
            child.withdraw()
            raise
        return child


def ending(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    return f"killed by signal {-status} ({signal.strsignal(-status)})"


async def _wait_at_most(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
