"""An attempt whose server has gone silent."""

import asyncio
import socket

import pytest
import redis

from keydbpy.runner import link as linking
from keydbpy.runner.attempt import Attempt
from keydbpy.runner.task import Queue, Task

TASK = Task("q", b"j", b"0a-1b", b"beef", 0, 1, b"")


class Endless:
    was_stopped = False

    async def do(self, task):
        try:
            await asyncio.Event().wait()
        finally:
            self.was_stopped = True


@pytest.fixture
def link(monkeypatch):
    monkeypatch.setattr(linking, "_REPLY_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        yield linking.Link({"host": "127.0.0.1", "port": silent.getsockname()[1]}, None)


def test_a_request_without_an_answer_fails(link):
    async def main():
        async with link.opened():
            await link.extend(TASK, 100)

    with pytest.raises(redis.ConnectionError, match="has not answered"):
        asyncio.run(main())


def test_work_is_stopped_once_its_lease_has_run_out_and_gives_its_place_up(link, caplog):
    handler, ends = Endless(), []

    async def main():
        async with link.opened():
            attempt = Attempt(link, Queue("q", handler, 1, 150, 0), TASK)
            await attempt.run(lambda: ends.append(handler.was_stopped))

    asyncio.run(main())
    assert ends == [True]
    assert "dropped: its lease or its job's timeout has run out" in caplog.text
