"""Keeps each queue's handler supplied with tasks, until a signal says to stop."""

import asyncio
import logging
import signal
from collections.abc import Sequence

from redis import RedisError

from keydbpy.runner.attempt import Attempt
from keydbpy.runner.link import Link, is_lasting
from keydbpy.runner.task import Queue

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0


class Runner:
    def __init__(self, link: Link, queues: Sequence[Queue]) -> None:
        """The link and the handlers are open."""
        self._link = link
        self._queues = queues
        self._attempts: set[asyncio.Task[None]] = set()
        self._signals = 0
        self._refusal: RedisError | None = None
        # By queue, why the last JOB TAKE failed. An outage is logged once, not for each queue.
        self._troubles: dict[str, str] = {}

    async def serve(self) -> None:
        """Raises `RedisError` if the server turns this runner away from the start."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        log.info("taking tasks from %s", ", ".join(queue.name for queue in self._queues))
        await asyncio.gather(*map(self._supply, self._queues))
        if self._attempts:
            await asyncio.wait(self._attempts)
        if self._refusal:
            raise self._refusal
        log.info("stopped")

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

    async def _supply(self, queue: Queue) -> None:
        held: set[asyncio.Task[None]] = set()
        pause, was_served = _FIRST_PAUSE_SECONDS, False
        while not self._is_stopping:
            if len(held) >= queue.concurrency:
                await asyncio.wait(held, return_when=asyncio.FIRST_COMPLETED)
                continue
            try:
                tasks = await self._link.take(queue, queue.concurrency - len(held))
            except RedisError as error:
                if is_lasting(error) and not was_served:
                    self._refusal = error
                    return
                self._note_trouble(queue, str(error))
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                continue
            pause, was_served = _FIRST_PAUSE_SECONDS, True
            if self._troubles.pop(queue.name, None) is not None and not self._troubles:
                log.info("taking tasks again")
            for task in tasks:
                attempt = Attempt(self._link, queue, task)
                running = asyncio.create_task(
                    attempt.run() if self._signals < 2 else attempt.hand_back()
                )
                for group in (held, self._attempts):
                    group.add(running)
                    running.add_done_callback(group.discard)

    def _note_trouble(self, queue: Queue, cause: str) -> None:
        if cause not in self._troubles.values():
            log.warning("cannot take tasks, and will keep trying: %s", cause)
        self._troubles[queue.name] = cause
