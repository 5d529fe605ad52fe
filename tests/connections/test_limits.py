import contextlib

import pytest

from keydbpy.connections.sockets import make_room
from tests.support.servers import wait_for

IDLE = 10_000
MEGABYTE = b"x" * 2**20


def ask(sock, request):
    sock.sendall(request + b"\r\n")
    return sock.recv(1000)


def test_idle_dribbling_and_deaf_clients_leave_the_others_served(start_server):
    if make_room(IDLE + 100, 4) < IDLE + 100:
        pytest.skip("the limit on open files is too low")
    server = start_server("--maxclients", IDLE + 20, "--appendonly", "no")
    busy = server.client()
    busy.set("big", MEGABYTE)
    idle = []
    while len(idle) < IDLE:
        idle += [server.socket() for _ in range(250)]
        assert ask(idle[-1], b"PING") == b"+PONG\r\n"
    # One of each for every worker.
    deaf = [server.socket() for _ in range(4)]
    dribblers = [server.socket() for _ in range(4)]
    for sock in deaf:
        sock.sendall(b"GET big\r\n" * 10_000)
    others = [server.client() for _ in range(4)]
    request = b"*2\r\n$4\r\nECHO\r\n$2\r\nhi\r\n"
    for byte in request:
        for dribbler, other in zip(dribblers, others, strict=True):
            dribbler.sendall(bytes([byte]))
            other.incr("served")
    assert [sock.recv(100) for sock in dribblers] == [b"$2\r\nhi\r\n"] * 4
    assert int(busy.get("served")) == 4 * len(request)
    assert ask(idle[0], b"PING") == b"+PONG\r\n"
    clients = busy.info("clients", "memory")
    assert clients["connected_clients"] == IDLE + 13
    # They asked for 40 GB.
    assert clients["used_memory_rss"] < 2**30


def test_timeout_closes_the_idle_but_not_those_who_wait_or_listen(start_server):
    server = start_server("--timeout", 1)
    blocked, subscriber, monitor = server.socket(), server.socket(), server.socket()
    ask(monitor, b"MONITOR")
    blocked.sendall(b"BLPOP queue 0\r\n")
    ask(subscriber, b"SUBSCRIBE news")
    assert server.socket().recv(1) == b""
    r = server.client()
    assert r.publish("news", "x") == 1
    r.rpush("queue", "job")
    assert b"job" in blocked.recv(100)
    assert any("O" in client["flags"] for client in r.client_list())


@pytest.mark.parametrize("limit", ["2mb 0 0", "0 1mb 1"], ids=["hard", "soft"])
def test_a_subscriber_that_stops_reading_is_closed(start_server, limit):
    server = start_server("--client-output-buffer-limit", f"pubsub {limit}")
    r = server.client()
    ask(server.socket(), b"SUBSCRIBE news")
    for _ in range(20):
        r.publish("news", MEGABYTE)
    wait_for(lambda: r.pubsub_numsub("news") == [(b"news", 0)], "the subscriber to be closed")
    assert r.info("stats")["client_output_buffer_limit_disconnections"] == 1


@pytest.mark.parametrize("size", [200, 50_000, 2**20])
def test_a_reply_over_the_output_limit_closes_its_client_before_any_is_sent(start_server, size):
    server = start_server("--client-output-buffer-limit", "normal 2mb 0 0")
    r, greedy = server.client(), server.socket()
    r.set("k", b"x" * size)
    assert r.mget(["k"] * (2**20 // size)) == [b"x" * size] * (2**20 // size)
    greedy.sendall(b"MGET" + b" k" * (2**22 // size) + b"\r\n")
    assert greedy.recv(100) == b""
    assert r.info("stats")["client_output_buffer_limit_disconnections"] == 1


def test_a_client_that_has_not_logged_in_cannot_pile_up_replies(start_server):
    server = start_server("--requirepass", "pw")
    guest = server.socket()
    with contextlib.suppress(ConnectionError):
        for _ in range(200):
            guest.sendall((b"A" * 120 + b"\r\n") * 1000)
    r = server.client(password="pw", protocol=2)
    wait_for(lambda: r.info("stats")["client_output_buffer_limit_disconnections"] == 1)


def test_queued_commands_count_against_the_query_buffer(start_server):
    server = start_server("--client-query-buffer-limit", "1mb")
    client = server.socket()
    with contextlib.suppress(ConnectionError):
        client.sendall(b"MULTI\r\n" + b"SET k %b\r\n" % MEGABYTE[:50_000] * 30 + b"EXEC\r\n")
    r = server.client()
    wait_for(lambda: r.info("stats")["client_query_buffer_limit_disconnections"] == 1)
    assert r.get("k") is None
