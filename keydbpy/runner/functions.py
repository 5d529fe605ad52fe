"""The handler `python`: calls a function, in processes that are kept from task to task.

A thread could not be stopped when its task goes stale, and a function that crashed or held the GIL
would cost every queue its leases.
"""

import asyncio
import base64
import json
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from subprocess import DEVNULL

from keydbpy.runner import function_host
from keydbpy.runner.children import Child, Launcher, ending
from keydbpy.runner.task import KEPT_BYTES, CannotStartError, Outcome, Task, failure

# Starting a process holds its task up for as long as the app takes to import.
_MOST_STARTED_AHEAD = 4


@dataclass(frozen=True)
class _Host:
    child: Child
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def answer(self) -> Outcome:
        """If this is cancelled, or the process has died, the host is gone afterwards."""
        line = b""
        try:
            with suppress(ConnectionError):
                line = await self.reader.readline()
            if not line.endswith(b"\n"):
                self.writer.close()
                return failure(f"the Python process ended: {ending(await self.child.wait())}")
        except BaseException:
            await self.stop()
            raise
        ok, text, final = json.loads(line)
        return Outcome(ok, text.encode(errors="backslashreplace")[:KEPT_BYTES], final)

    async def stop(self) -> None:
        try:
            await self.child.stop()
        finally:
            self.writer.close()


class Function:
    def __init__(
        self, name: str, interpreter: str | None, launcher: Launcher, concurrency: int
    ) -> None:
        self._name = name
        self._started_ahead = min(concurrency, _MOST_STARTED_AHEAD)
        self._interpreter = interpreter or sys.executable
        self._launcher = launcher
        # With the busy ones, no more than the queue's concurrency.
        self._idle: list[_Host] = []

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        try:
            for _ in range(self._started_ahead):
                self._idle.append(await self._start_host())
            yield
        finally:
            await asyncio.gather(*(host.stop() for host in self._idle))

    async def do(self, task: Task) -> Outcome:
        try:
            host = await self._free_host()
        except CannotStartError as error:
            return failure(str(error))
        host.writer.write(_request(task))
        outcome = await host.answer()
        if not host.child.has_exited:
            self._idle.append(host)
        return outcome

    async def _free_host(self) -> _Host:
        while self._idle:
            host = self._idle.pop()
            if not host.child.has_exited:
                return host
            host.writer.close()
            await host.child.wait()
        return await self._start_host()

    async def _start_host(self) -> _Host:
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            arguments = [str(theirs.fileno()), self._name, str(KEPT_BYTES)]
            try:
                child = await self._launcher.start(
                    [self._interpreter, function_host.__file__, *arguments],
                    {},
                    stdin=DEVNULL,
                    stdout=None,
                    stderr=None,
                    pass_fds=[theirs.fileno()],
                )
            except OSError as error:
                writer.close()
                raise CannotStartError(f"cannot start {self._interpreter}: {error}") from None
            except asyncio.CancelledError:
                writer.close()
                raise
        host = _Host(child, reader, writer)
        loaded = await host.answer()
        if not loaded.ok:
            await host.stop()
            cause = loaded.text.decode(errors="replace")
            raise CannotStartError(f"cannot load {self._name}: {cause}")
        return host


def _request(task: Task) -> bytes:
    fields = vars(task) | {"payload": base64.b64encode(task.payload)}
    text = json.dumps(fields, default=lambda data: data.decode(errors="surrogateescape"))
    return text.encode() + b"\n"
