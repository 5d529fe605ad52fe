"""One connection that many may use at once."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import redis

_CLOSED = "the runner has closed the connection"


class Line:
    """Requests that come while others are under way leave together, as one pipeline.

    That costs the server less than a connection for each. Each caller has one request at a time,
    which bounds how many wait. It connects when it is used, and again after a failure.
    """

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._waiting: list[tuple[Sequence[object], asyncio.Future[Any]]] = []
        self._sender: asyncio.Task[None] | None = None

    async def request(self, *words: object) -> Any:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((words, reply))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return await reply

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
                packed = self._connection.pack_commands([words for words, _ in batch])
                await self._connection.send_packed_command(packed, check_health=False)
                for reply in replies:
                    await self._receive(reply)
            except (redis.RedisError, OSError) as error:
                await self._disconnect()
                is_known = isinstance(error, redis.RedisError)
                self._fail(replies, error if is_known else redis.ConnectionError(str(error)))
            finally:
                self._fail(replies, redis.ConnectionError(_CLOSED))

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
