import socket

import pytest
import redis

from keydbpy.connections import sockets
from tests.support.servers import wait_for


def test_a_unix_socket_serves_with_its_mode_and_outlives_a_crash(start_server, monkeypatch):
    server = start_server("--unixsocket", "sock", "--unixsocketperm", "700")
    # A relative path, because a socket's may be only about 100 bytes long.
    monkeypatch.chdir(server.directory)
    assert (server.directory / "sock").stat().st_mode & 0o777 == 0o700
    server.kill()
    server.start()
    with redis.Redis(unix_socket_path="sock") as client:
        assert client.client_info()["addr"].endswith("/sock:0")


def test_a_file_in_the_place_of_the_unix_socket_is_left_alone(start_server, tmp_path):
    (tmp_path / "sock").write_text("precious")
    with pytest.raises(RuntimeError, match="cannot listen on 'sock'"):
        start_server("--unixsocket", "sock", directory=tmp_path)
    assert (tmp_path / "sock").read_text() == "precious"


def test_ipv6_is_served_beside_ipv4(start_server):
    if not (probes := sockets.listen_on_port("-::1", 0, 1)):
        pytest.skip("this machine has no IPv6")
    probes[0].close()
    server = start_server("--bind", "127.0.0.1", "::1")
    with redis.Redis("::1", server.port) as client:
        assert client.client_info()["laddr"] == f"[::1]:{server.port}"


def test_a_client_over_maxclients_is_told_so_and_gets_in_later(start_server):
    server = start_server()
    r, other = server.client(), server.client()
    other.ping()
    wait_for(lambda: r.info("clients")["connected_clients"] == 2)
    r.config_set("maxclients", 2)
    assert server.socket().recv(100) == b"-ERR max number of clients reached\r\n"
    assert r.info("stats")["rejected_connections"] == 1
    other.close()
    wait_for(lambda: r.info("clients")["connected_clients"] == 1)
    assert server.client().ping()
    with pytest.raises(redis.ResponseError, match="limit on open files"):
        r.config_set("maxclients", 2**31 - 1)


@pytest.mark.parametrize("seconds", [0, 90])
def test_keepalive_follows_its_setting(seconds):
    with socket.socket() as sock:
        sockets.tune(sock, seconds)
        assert bool(sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)) == bool(seconds)
        if seconds:
            assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 30
