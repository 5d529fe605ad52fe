"""One connection that many may use at once."""

import asyncio
from contextlib import suppress
from typing import Any

import hiredis
import redis

_CLOSED = "the runner has closed the connection"
_SILENT = "the server has not answered in time"


class Line:
    """Requests that come while others are under way leave together, as one pipeline.

    That costs the server less than a connection for each. Each caller has one request at a time,
    which bounds how many wait. It connects when it is used, and again after a failure.
    """

    def __init__(self, connection: Any, reply_seconds: float) -> None:
        """The connection has no timeout of its own, which would cost a timer for each reply."""
        self._connection = connection
        self._reply_seconds = reply_seconds
        self._waiting: list[tuple[bytes, asyncio.Future[Any]]] = []
        self._sender: asyncio.Task[None] | None = None

    def request(self, *words: bytes | str | int) -> asyncio.Future[Any]:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((hiredis.pack_command(words), reply))  # type: ignore[arg-type]
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return reply

    async def close(self) -> None:
        """Requests that have no reply yet fail."""
        if self._sender and self._sender.cancel():
            await asyncio.wait([self._sender])
        self._fail([reply for _, reply in self._waiting], redis.ConnectionError(_CLOSED))
        await self._disconnect()

    async def _send_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            replies = [reply for _, reply in batch]
            try:
                async with asyncio.timeout(self._reply_seconds):
                    packed = b"".join([request for request, _ in batch])
                    await self._connection.send_packed_command(packed, check_health=False)
                    for reply in replies:
                        await self._receive(reply)
            except (redis.RedisError, OSError) as error:
                await self._disconnect()
                lost = redis.ConnectionError(str(error) or _SILENT)
                self._fail(replies, error if isinstance(error, redis.RedisError) else lost)
            finally:
                self._fail(replies, redis.ConnectionError(_CLOSED))
            if self._waiting:
                # Those who were just answered may have more to ask.
                await asyncio.sleep(0)

    async def _receive(self, reply: asyncio.Future[Any]) -> None:
        try:
            value = await self._connection.read_response()
        except redis.ResponseError as error:
            self._fail([reply], error)
        else:
            if not reply.done():
                reply.set_result(value)

    async def _disconnect(self) -> None:
        with suppress(redis.RedisError, OSError):
            await self._connection.disconnect(nowait=True)

    @staticmethod
    def _fail(replies: list[asyncio.Future[Any]], error: Exception) -> None:
        for reply in replies:
            if not reply.done():
                reply.set_exception(error)
