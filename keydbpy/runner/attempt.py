"""One task, from its JOB TAKE to its outcome."""

import asyncio
import logging
import time
from collections.abc import Callable

from redis import RedisError

from keydbpy.runner.link import Link, StaleError
from keydbpy.runner.task import Outcome, Queue, Task, failure

log = logging.getLogger(__name__)

# A renewal is also how a runner learns of JOB KILL, so a long lease is renewed this often too.
_LONGEST_RENEWAL_SECONDS = 2.0
_AGAIN_SECONDS = 0.1


class Attempt:
    def __init__(self, link: Link, queue: Queue, task: Task) -> None:
        self._link = link
        self._queue = queue
        self._task = task
        self._started = time.monotonic()
        # From then on the server may have given the task to another runner.
        self._held_until = self._started + queue.lease_ms / 1000
        self._renewal_seconds = min(queue.lease_ms / 3000, _LONGEST_RENEWAL_SECONDS)
        self._keeper: asyncio.Task[None] | None = None
        self._why_stale = "its lease or its job's timeout has run out"

    async def run(self, on_work_ended: Callable[[], None]) -> None:
        """Cancelling it stops the work and hands the task back."""
        try:
            try:
                outcome = await self._work_while_held()
            finally:
                on_work_ended()
            await self._report(outcome)
        except StaleError as error:
            self._log(logging.WARNING, f"dropped: {error}")
        except asyncio.CancelledError:
            await self.hand_back()
            raise
        else:
            seconds = time.monotonic() - self._started
            if outcome.ok:
                self._log(logging.INFO, f"done in {seconds:.3f}s")
            else:
                cause = outcome.text.decode(errors="backslashreplace")
                self._log(logging.WARNING, f"failed in {seconds:.3f}s: {cause}")

    async def _work_while_held(self) -> Outcome:
        """Most work ends before its first renewal, and then has cost only a timer."""
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(None) as hold:
                timer = loop.call_later(self._renewal_seconds, self._start_keeper, hold)
                try:
                    return await self._work()
                finally:
                    timer.cancel()
                    if self._keeper:
                        self._keeper.cancel()
        except TimeoutError:
            raise StaleError(self._why_stale) from None

    def _start_keeper(self, hold: asyncio.Timeout) -> None:
        self._keeper = asyncio.create_task(self._keep(hold))

    async def _keep(self, hold: asyncio.Timeout) -> None:
        """Renews the lease for as long as it can, and then stops the work."""
        try:
            while self._seconds_left() > 0:
                pause = self._renewal_seconds if await self._renew() else _AGAIN_SECONDS
                await asyncio.sleep(min(pause, self._seconds_left()))
        except StaleError as error:
            self._why_stale = str(error)
        except Exception as error:
            self._why_stale = f"its lease could not be renewed: {error!r}"
        hold.reschedule(0)

    async def _work(self) -> Outcome:
        limit = self._queue.timeout_ms / 1000
        try:
            async with asyncio.timeout(limit or None):
                return await self._queue.handler.do(self._task)
        except TimeoutError:
            return failure(f"stopped by the queue's timeout of {limit:g}s")
        except Exception as error:
            # One task must not end the runner, and with it the tasks of other jobs.
            log.exception("a handler broke")
            return failure(f"the runner's handler broke: {error!r}")

    async def _renew(self) -> bool:
        sent = time.monotonic()
        try:
            async with asyncio.timeout(self._seconds_left()):
                left_ms = await self._link.extend(self._task, self._queue.lease_ms)
        except (RedisError, TimeoutError):
            return False
        self._held_until = sent + left_ms / 1000
        return True

    async def _report(self, outcome: Outcome) -> None:
        while True:
            try:
                return await self._link.report(self._task, outcome)
            except RedisError as error:
                if self._seconds_left() <= 0:
                    raise StaleError(f"its outcome could not be reported: {error}") from None
            await asyncio.sleep(_AGAIN_SECONDS)

    async def hand_back(self) -> None:
        """A lost lease, unlike a failure, is offered again even without RETRY."""
        try:
            await self._link.extend(self._task, 1)
        except (RedisError, StaleError) as error:
            self._log(logging.WARNING, f"stopped, and not handed back: {error}")
        else:
            self._log(logging.WARNING, "stopped and handed back")

    def _seconds_left(self) -> float:
        return self._held_until - time.monotonic()

    def _log(self, level: int, what: str) -> None:
        task = self._task
        name = task.job.decode(errors="backslashreplace")
        log.log(
            level, "job '%s', run %s, attempt %d: %s", name, task.id.decode(), task.attempt, what
        )
