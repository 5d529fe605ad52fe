"""What the runner and its handlers pass between them."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

# Of a program's output, a response or a return value, this many bytes go to the job's history.
# The server keeps 512, and a failure's cause comes first.
KEPT_BYTES = 450


@dataclass(frozen=True)
class Task:
    """One attempt at one slot of a job."""

    queue: str
    job: bytes
    id: bytes
    token: bytes
    due: int
    attempt: int
    payload: bytes


@dataclass(frozen=True)
class Outcome:
    ok: bool
    # The result, or the error.
    text: bytes
    # A failure that no retry can mend.
    final: bool = False


def failure(cause: str, detail: bytes = b"", final: bool = False) -> Outcome:
    text = cause.encode(errors="backslashreplace")[:KEPT_BYTES]
    return Outcome(False, text + b": " + detail if detail else text, final)


class CannotStartError(Exception):
    """A handler could never do a task. The message is the cause."""


class Handler(Protocol):
    def opened(self) -> AbstractAsyncContextManager[None]:
        """Encloses all calls of `do`. Entering it raises `CannotStartError`."""

    async def do(self, task: Task) -> Outcome:
        """Cancelling this stops the work, and has stopped it by the time that the call ends."""


@dataclass(frozen=True)
class Queue:
    name: str
    handler: Handler
    concurrency: int
    lease_ms: int
    # 0 for no limit.
    timeout_ms: int
