import pytest
import trio
from trio.testing import memory_stream_pair, wait_all_tasks_blocked

from keydbpy.metrics.endpoint import DEADLINE_SECONDS, MAX_CONNECTIONS, MAX_REQUEST, Endpoint

SCRAPE = b"GET /metrics?x=1 HTTP/1.1\r\nHost: h\r\n\r\n"


@pytest.fixture
def connect(nursery):
    endpoint = Endpoint(lambda: b"up 1\n")

    def connect_(allowed=True):
        near, far = memory_stream_pair()
        nursery.start_soon(endpoint.serve, far, allowed)
        return near

    return connect_


async def answer(stream, request=b""):
    if request:
        await stream.send_all(request)
    return b"".join([chunk async for chunk in stream])


@pytest.mark.parametrize(
    ("request_", "status", "ending"),
    [
        (SCRAPE, b"200", b"\r\n\r\nup 1\n"),
        (b"HEAD /metrics HTTP/1.0\n\n", b"200", b"\r\n\r\n"),
        (b"GET / HTTP/1.1\r\n\r\n", b"404", b"GET /metrics.\n"),
        (b"POST /metrics HTTP/1.1\r\n\r\n", b"405", b"GET /metrics.\n"),
        (b"\xff\r\n\r\n", b"400", b"GET /metrics.\n"),
        (b"GET /metrics HTTP/1.1\r\n" + b"x" * MAX_REQUEST, b"400", b"GET /metrics.\n"),
    ],
    ids=["get", "head", "path", "method", "garbage", "too long"],
)
async def test_only_a_scrape_gets_the_metrics(connect, request_, status, ending):
    response = await answer(connect(), request_)
    assert response.split()[1] == status
    assert response.endswith(ending)


async def test_a_peer_that_protected_mode_keeps_out_gets_none(connect):
    response = await answer(connect(allowed=False), SCRAPE)
    assert (response.split()[1], b"up 1" in response) == (b"403", False)


async def test_silent_connections_are_bounded_in_number_and_in_time(connect, mock_clock):
    silent = [connect() for _ in range(MAX_CONNECTIONS)]
    await wait_all_tasks_blocked()
    assert await answer(connect()) == b""
    mock_clock.jump(DEADLINE_SECONDS + 1)
    assert [await answer(stream) for stream in silent] == [b""] * MAX_CONNECTIONS
    await trio.lowlevel.checkpoint()
    assert (await answer(connect(), SCRAPE)).endswith(b"up 1\n")
