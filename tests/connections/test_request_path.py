import socket

import hiredis
import pytest

from tests.support.servers import wait_for


def read_to_end(sock):
    return sock.makefile("rb").read()


@pytest.mark.parametrize("request_bytes", [b"*1\r\n$x\r\n", b"*1\r\n$600000000\r\n"])
def test_a_protocol_error_costs_only_that_connection(server, r, request_bytes):
    sock = server.socket()
    sock.sendall(b"PING\r\n" + request_bytes + b"PING\r\n")
    assert read_to_end(sock) == b"+PONG\r\n-ERR Protocol error: invalid bulk length\r\n"
    assert r.ping()


def test_a_client_that_stops_sending_still_gets_every_reply(server):
    sock = server.socket()
    sock.sendall(b"MSET a 1 b 2 c 3 d 4\r\n" * 3000)
    sock.shutdown(socket.SHUT_WR)
    assert read_to_end(sock) == b"+OK\r\n" * 3000


def test_replies_larger_than_every_buffer_arrive_whole_before_quit(server, r):
    value = bytes(range(256)) * 4096
    r.set("large", value)
    sock = server.socket()
    sock.sendall(b"GET large\r\n" * 40 + b"QUIT\r\nPING\r\n")
    assert read_to_end(sock) == (b"$%d\r\n%b\r\n" % (len(value), value)) * 40 + b"+OK\r\n"


def test_requests_behind_a_blocked_one_wait_their_turn(server, r):
    sock = server.socket()
    sock.sendall(b"BLPOP queue 0\r\nLLEN queue\r\nQUIT\r\n")
    wait_for(lambda: r.info("clients")["blocked_clients"] == 1)
    r.rpush("queue", "a", "b")
    assert read_to_end(sock) == hiredis.pack_command(("queue", "a")) + b":1\r\n+OK\r\n"


def test_a_blocked_client_that_leaves_takes_no_element(server, r):
    sock = server.socket()
    sock.sendall(b"BLPOP queue 0\r\n")
    wait_for(lambda: r.info("clients")["blocked_clients"] == 1)
    sock.close()
    r.rpush("queue", "a")
    wait_for(lambda: r.info("clients")["blocked_clients"] == 0)
    assert r.lrange("queue", 0, -1) == [b"a"]
