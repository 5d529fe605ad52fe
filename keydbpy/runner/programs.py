"""The handler `command`: a program for each task, with the payload on its standard input."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from subprocess import PIPE, STDOUT

from keydbpy.runner.children import Launcher, ending
from keydbpy.runner.task import Outcome, Task, failure


class Program:
    def __init__(self, words: Sequence[str], launcher: Launcher) -> None:
        self._words = words
        self._launcher = launcher

    def opened(self) -> nullcontext[None]:
        return nullcontext()

    async def do(self, task: Task) -> Outcome:
        try:
            child = await self._launcher.start(
                self._words, _facts(task), stdin=PIPE, stdout=PIPE, stderr=STDOUT
            )
        except OSError as error:
            return failure(f"cannot start {self._words[0]}: {error}")
        try:
            child.send_input(task.payload)
            status = await child.wait()
        except BaseException:
            await child.stop()
            raise
        return failure(ending(status), child.output) if status else Outcome(True, child.output)


def _facts(task: Task) -> dict[str, str]:
    return {
        "KEYDBPY_QUEUE": task.queue,
        "KEYDBPY_JOB": _variable(task.job),
        "KEYDBPY_ID": _variable(task.id),
        "KEYDBPY_TOKEN": _variable(task.token),
        "KEYDBPY_DUE": str(task.due),
        "KEYDBPY_ATTEMPT": str(task.attempt),
    }


def _variable(value: bytes) -> str:
    """An environment can hold every byte but one."""
    return os.fsdecode(value.replace(b"\0", rb"\x00"))
