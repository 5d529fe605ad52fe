"""Tells whether the workers are alive. A bus that went on without them would hide their death."""

from threading import Event
from typing import Final

from keydbpy.log import log
from shards.loop import Loop

_TICKS_PER_ROUND: Final = 3
_WORTH_A_WARNING_SECONDS: Final = 1.0


class Pulse:
    """For the bus's thread. A worker inside a long script still answers."""

    def __init__(self, workers: list[Loop]) -> None:
        self._answers: Final = {worker: Event() for worker in workers}
        self._ticks = 0
        self._ask()

    def tick(self) -> None:
        """Waits for as long as a worker has not answered the last round."""
        self._ticks += 1
        if self._ticks % _TICKS_PER_ROUND:
            return
        for answer in self._answers.values():
            if not answer.wait(_WORTH_A_WARNING_SECONDS):
                log.warning("A worker is stuck, so this node is silent on the cluster bus")
                answer.wait()
        self._ask()

    def _ask(self) -> None:
        for worker, answer in self._answers.items():
            answer.clear()
            worker.post(answer.set)
