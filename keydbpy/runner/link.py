"""The runner's connections. Only they know which node has a queue or a job."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, cast

import redis
import redis.asyncio
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel
from redis.backoff import NoBackoff

from keydbpy.cluster.layout import Address, address_in, is_cluster
from keydbpy.runner.line import Line
from keydbpy.runner.primaries import Primaries
from keydbpy.runner.task import Outcome, Queue, Task

log = logging.getLogger(__name__)

# A runner that is told to stop lets its JOB TAKE end, so that no task is lost with the reply.
_BLOCK_MS = 1000
_REPLY_SECONDS = 5
_ASK_SENTINELS_SECONDS = 0.5
_SENTINEL_REPLY_SECONDS = 2
_CONNECTION_CLASSES = {
    redis.Connection: redis.asyncio.Connection,
    redis.SSLConnection: redis.asyncio.SSLConnection,
    redis.UnixDomainSocketConnection: redis.asyncio.UnixDomainSocketConnection,
}


class StaleError(Exception):
    """The task is no longer this runner's."""


@dataclass(frozen=True)
class Sentinels:
    addresses: list[tuple[str, int]]
    # The name under which they watch the primary.
    primary: str
    password: str | None


class Link:
    """No request is repeated here. After a `RedisError` it may or may not have been done."""

    def __init__(self, settings: Mapping[str, Any], sentinels: Sentinels | None) -> None:
        """The settings are those of a `redis.ConnectionPool`. Raises `TypeError` for others."""
        self._settings: dict[str, Any] = {
            **settings,
            "retry": Retry(NoBackoff(), 0),
            "socket_timeout": None,
            "socket_connect_timeout": _REPLY_SECONDS,
        }
        self._connect: Any = _CONNECTION_CLASSES[
            self._settings.pop("connection_class", redis.Connection)
        ]
        self._connect(**self._settings)
        self._sentinels = sentinels
        # One for each queue's JOB TAKE that waits, and under None one for all else.
        self._lines: dict[str | None, Line] = {}
        # The primary's, once the sentinels have named one.
        self._address: tuple[str, int] | None = None
        self._has_asked = asyncio.Event()
        self._cluster: Primaries | None = None
        self._knows_mode = sentinels is not None
        # Held while one queue finds out, for all, whether the server is in a cluster.
        self._asking_mode = asyncio.Lock()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        following = self._sentinels and asyncio.create_task(self._follow(self._sentinels))
        try:
            if following:
                await self._has_asked.wait()
            yield
        finally:
            if following:
                following.cancel()
                await asyncio.wait([following])
            if self._cluster:
                await self._cluster.close()
            await self._close_lines()

    async def take(self, queue: Queue, count: int, wait: bool) -> list[Task]:
        """May wait a while for the first. If not, it shares a round trip with the reports."""
        words = ("TAKE", queue.name, "COUNT", count, "LEASE", queue.lease_ms)
        if not self._knows_mode:
            await self._learn_mode()
        if self._cluster:
            replies = await self._cluster.take(queue.name, ("JOB", *words), wait)
        elif wait:
            replies = await self._job(*words, "BLOCK", _BLOCK_MS, queue=queue.name)
        else:
            replies = await self._job(*words)
        return [_task(queue, dict(zip(flat[::2], flat[1::2], strict=True))) for flat in replies]

    async def extend(self, task: Task, lease_ms: int) -> int:
        """Returns the ms that the run has left. Raises `StaleError`."""
        return int(await self._job("EXTEND", task.job, task.token, "LEASE", lease_ms))

    async def report(self, task: Task, outcome: Outcome) -> None:
        """May be sent again. Raises `StaleError`."""
        if outcome.ok:
            result: list[bytes | str] = ["RESULT", outcome.text] if outcome.text else []
            await self._job("DONE", task.job, task.token, *result)
        else:
            final = ["FINAL"] if outcome.final else []
            await self._job("FAIL", task.job, task.token, outcome.text, *final)

    async def _job(self, *words: bytes | str | int, queue: str | None = None) -> Any:
        if self._sentinels and self._address is None:
            raise redis.ConnectionError(
                f"no sentinel names a primary '{self._sentinels.primary}'; are they up, "
                "and is sentinel-password right?"
            )
        try:
            if self._cluster:
                return await self._cluster.about(cast(bytes, words[1]), ("JOB", *words))
            return await self._line(queue).request("JOB", *words)
        except redis.ResponseError as error:
            if str(error).startswith("STALE"):
                raise StaleError(str(error).removeprefix("STALE").strip()) from None
            raise

    def _line(self, queue: str | None) -> Line:
        if queue not in self._lines:
            self._lines[queue] = Line(self._connect(**self._settings), _REPLY_SECONDS)
        return self._lines[queue]

    async def _learn_mode(self) -> None:
        hello = await self._line(None).request("HELLO")
        async with self._asking_mode:
            if not self._knows_mode and is_cluster(hello):
                uses_tls = self._connect is redis.asyncio.SSLConnection
                cluster = Primaries(address_in(self._settings), uses_tls, self._dial)
                try:
                    await cluster.open()
                except redis.RedisError:
                    await cluster.close()
                    raise
                self._cluster = cluster
            self._knows_mode = True

    def _dial(self, address: Address) -> Line:
        leaves_unix = address.port and "path" in self._settings
        connect = redis.asyncio.Connection if leaves_unix else self._connect
        return Line(connect(**address.in_settings(self._settings)), _REPLY_SECONDS)

    async def _close_lines(self) -> None:
        lines, self._lines = self._lines, {}
        await asyncio.gather(*(line.close() for line in lines.values()))

    async def _move_to(self, host: str, port: int) -> None:
        if self._address != (host, port):
            log.info("the primary is %s:%s", host, port)
            self._address = (host, port)
            self._settings |= {"host": host, "port": port}
            await self._close_lines()

    async def _follow(self, sentinels: Sentinels) -> None:
        """Asks all the time: a primary that they have replaced may be alive, and not know it."""
        tls = {name: value for name, value in self._settings.items() if name.startswith("ssl_")}
        options = tls | {
            "ssl": self._connect is redis.asyncio.SSLConnection,
            "password": sentinels.password,
            "protocol": 2,
            "retry": self._settings["retry"],
            "socket_timeout": _SENTINEL_REPLY_SECONDS,
            "socket_connect_timeout": _SENTINEL_REPLY_SECONDS,
        }
        group: Any = Sentinel(sentinels.addresses, sentinel_kwargs=options)  # type: ignore[no-untyped-call,unused-ignore]
        try:
            while True:
                # The error is not logged: it quotes each connection's settings, password and all.
                with suppress(redis.RedisError):
                    await self._move_to(*await group.discover_master(sentinels.primary))
                self._has_asked.set()
                await asyncio.sleep(_ASK_SENTINELS_SECONDS)
        finally:
            for client in group.sentinels:
                with suppress(redis.RedisError, OSError):
                    await client.aclose()


def is_lasting(error: redis.RedisError) -> bool:
    """Whether waiting would not help, as it does while a server loads, is busy or fails over."""
    wrong_place = ("unknown command", "unknown subcommand", "DB index is out of range")
    return isinstance(
        error, (redis.AuthenticationError, redis.exceptions.NoPermissionError)
    ) or str(error).startswith(wrong_place)


def _task(queue: Queue, fields: dict[bytes, Any]) -> Task:
    names = (b"job", b"id", b"token", b"due", b"attempt", b"payload")
    return Task(queue.name, *(fields[name] for name in names))
