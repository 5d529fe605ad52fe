"""One task, from its JOB TAKE to its outcome."""

import asyncio
import logging
import time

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

    async def run(self) -> None:
        """Cancelling it stops the work and hands the task back."""
        try:
            outcome = await self._work_while_held()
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
        work = asyncio.create_task(self._work())
        renewal = min(self._queue.lease_ms / 3000, _LONGEST_RENEWAL_SECONDS)
        pause = renewal
        try:
            while True:
                await asyncio.wait([work], timeout=min(pause, self._seconds_left()))
                if work.done():
                    return work.result()
                if self._seconds_left() <= 0:
                    raise StaleError("its lease or its job's timeout has run out")
                pause = renewal if await self._renew() else _AGAIN_SECONDS
        finally:
            if work.cancel():
                await asyncio.wait([work])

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
