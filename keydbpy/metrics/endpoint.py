"""Answers `GET /metrics`, one request a connection."""

import re
from collections.abc import Callable
from http import HTTPStatus

import trio

MAX_CONNECTIONS = 16
MAX_REQUEST = 16 * 1024
DEADLINE_SECONDS = 10

_REQUEST_LINE = re.compile(rb"(\S+) ([^\s?]+)\S* HTTP/1\.[01]\r?\n")
_END_OF_HEADERS = re.compile(rb"\n\r?\n")
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Endpoint:
    """Used on the control thread. `render` runs on a helper thread, for one scrape at a time."""

    def __init__(self, render: Callable[[], bytes]) -> None:
        self._render = render
        self._renderers = trio.CapacityLimiter(1)
        self._connections = 0

    async def serve(self, stream: trio.abc.Stream, allowed: bool) -> None:
        self._connections += 1
        try:
            if self._connections <= MAX_CONNECTIONS:
                with trio.move_on_after(DEADLINE_SECONDS):
                    await self._answer(stream, allowed)
        except trio.BrokenResourceError:
            pass
        finally:
            self._connections -= 1
            await trio.aclose_forcefully(stream)

    async def _answer(self, stream: trio.abc.Stream, allowed: bool) -> None:
        request = await _read_request(stream)
        status = _status_for(request) if allowed else HTTPStatus.FORBIDDEN
        if status is HTTPStatus.OK:
            body = await trio.to_thread.run_sync(
                self._render, limiter=self._renderers, abandon_on_cancel=True
            )
        elif allowed:
            body = f"{status.phrase}. The metrics are at GET /metrics.\n".encode()
        else:
            body = b"The server is in protected mode, so it answers only this machine.\n"
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {_CONTENT_TYPE}\r\n"
            f"Content-Length: {len(body)}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n"
        )
        await stream.send_all(head.encode() + (b"" if request.startswith(b"HEAD ") else body))


async def _read_request(stream: trio.abc.Stream) -> bytes:
    """Up to the end of its headers. Empty if they are too long or never end."""
    request = b""
    while not _END_OF_HEADERS.search(request):
        more = await stream.receive_some(MAX_REQUEST)
        request += more
        if not more or len(request) > MAX_REQUEST:
            return b""
    return request


def _status_for(request: bytes) -> HTTPStatus:
    line = _REQUEST_LINE.match(request)
    if line is None:
        return HTTPStatus.BAD_REQUEST
    if line[1] not in (b"GET", b"HEAD"):
        return HTTPStatus.METHOD_NOT_ALLOWED
    return HTTPStatus.OK if line[2] == b"/metrics" else HTTPStatus.NOT_FOUND
