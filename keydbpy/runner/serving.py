"""Keeps each queue's handler supplied with tasks, until a signal says to stop."""

import asyncio
import logging
import signal
from collections.abc import Coroutine, Sequence
from typing import Final

from redis import RedisError

from keydbpy.runner.attempt import Attempt
from keydbpy.runner.link import Link, is_lasting
from keydbpy.runner.task import Queue

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0


class _Room:
    """How many more of a queue's tasks may be taken.

    A task gives its place up before its report is sent, so that the next JOB TAKE leaves with
    that report. No more reports than places may be unanswered.
    """

    def __init__(self, concurrency: int) -> None:
        self.attempts: Final[set[asyncio.Task[None]]] = set()
        self._concurrency = concurrency
        self._working = 0
        self._grown = asyncio.Event()

    def places(self) -> int:
        return min(self._concurrency - self._working, 2 * self._concurrency - len(self.attempts))

    async def wait(self) -> None:
        self._grown.clear()
        await self._grown.wait()

    def start(self, attempt: Attempt) -> None:
        self._working += 1
        self._add(attempt.run(self._on_work_ended))

    def hand_back(self, attempt: Attempt) -> None:
        self._add(attempt.hand_back())

    def _add(self, work: Coroutine[None, None, None]) -> None:
        running = asyncio.create_task(work)
        self.attempts.add(running)
        running.add_done_callback(self._on_attempt_ended)

    def _on_work_ended(self) -> None:
        self._working -= 1
        self._grown.set()

    def _on_attempt_ended(self, running: asyncio.Task[None]) -> None:
        self.attempts.discard(running)
        self._grown.set()


class Runner:
    def __init__(self, link: Link, queues: Sequence[Queue]) -> None:
        """The link and the handlers are open."""
        self._link = link
        self._queues = queues
        self._rooms = [_Room(queue.concurrency) for queue in queues]
        self._signals = 0
        self._refusal: RedisError | None = None
        # By queue, why the last JOB TAKE failed. An outage is logged once, not for each queue.
        self._troubles: dict[str, str] = {}

    async def serve(self) -> None:
        """Raises `RedisError` if the server turns this runner away from the start."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        log.info("taking tasks from %s", ", ".join(queue.name for queue in self._queues))
        await asyncio.gather(*map(self._supply, self._queues, self._rooms))
        if self._attempts:
            await asyncio.wait(self._attempts)
        if self._refusal:
            raise self._refusal
        log.info("stopped")

    @property
    def _attempts(self) -> list[asyncio.Task[None]]:
        return [attempt for room in self._rooms for attempt in room.attempts]

    @property
    def _is_stopping(self) -> bool:
        return self._signals > 0 or self._refusal is not None

    def _on_signal(self) -> None:
        self._signals += 1
        if self._signals == 1:
            log.info("finishing %d task(s); a second signal stops them", len(self._attempts))
        elif self._signals == 2:
            for attempt in self._attempts:
                attempt.cancel()

    async def _supply(self, queue: Queue, room: _Room) -> None:
        pause, was_served, has_backlog = _FIRST_PAUSE_SECONDS, False, False
        while not self._is_stopping:
            places = room.places()
            if not places:
                await room.wait()
                continue
            try:
                tasks = await self._link.take(queue, places, wait=not has_backlog)
            except RedisError as error:
                if is_lasting(error) and not was_served:
                    self._refusal = error
                    return
                self._note_trouble(queue, str(error))
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                continue
            pause, was_served, has_backlog = _FIRST_PAUSE_SECONDS, True, len(tasks) == places
            if self._troubles.pop(queue.name, None) is not None and not self._troubles:
                log.info("taking tasks again")
            for task in tasks:
                begin = room.start if self._signals < 2 else room.hand_back
                begin(Attempt(self._link, queue, task))

    def _note_trouble(self, queue: Queue, cause: str) -> None:
        if cause not in self._troubles.values():
            log.warning("cannot take tasks, and will keep trying: %s", cause)
        self._troubles[queue.name] = cause
