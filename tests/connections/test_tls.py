import os
import socket
import ssl

import pytest
import redis
import trio
import trustme
from redis.backoff import NoBackoff
from redis.retry import Retry

from keydbpy.connections import tls
from tests.support.servers import WAIT_SECONDS, free_port, wait_for


@pytest.fixture
def files(tmp_path):
    """An authority, an identity that it vouches for, and the same again from a stranger."""
    paths = {name: str(tmp_path / f"{name}.pem") for name in ("ca", "own", "other ca", "other")}
    for authority, identity in (("ca", "own"), ("other ca", "other")):
        issuer = trustme.CA()
        issuer.cert_pem.write_to_path(paths[authority])
        issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(paths[identity])
    return paths


@pytest.fixture
def start_tls(start_server, files):
    def start(*flags):
        port = free_port()
        identity = ["--tls-cert-file", files["own"], "--tls-key-file", files["own"]]
        server = start_server(
            "--tls-port", port, "--tls-ca-cert-file", files["ca"], *identity, *flags
        )
        server.tls_port = port
        return server

    return start


def connect(server, authority, identity=None):
    return redis.Redis(
        "127.0.0.1",
        server.tls_port,
        ssl=True,
        ssl_ca_certs=authority,
        ssl_certfile=identity,
        socket_timeout=WAIT_SECONDS,
        retry=Retry(NoBackoff(), 0),
    )


@pytest.mark.parametrize("version", ["TLSv1.2", "TLSv1.3"])
def test_large_and_pipelined_requests_cross_whole(start_tls, files, version):
    server = start_tls("--tls-protocols", version)
    value = os.urandom(3 * 2**20)
    with connect(server, files["ca"], files["own"]) as client:
        pipeline = client.pipeline(transaction=False).set("k", value)
        for _ in range(5):
            pipeline.get("k").incr("n")
        assert pipeline.execute()[1:] == [reply for n in range(1, 6) for reply in (value, n)]
        assert client.blpop("nothing", 0.01) is None


def test_only_the_chosen_suites_of_tls_1_3_are_used(start_tls, files):
    def suite():
        context = ssl.create_default_context(cafile=files["ca"])
        plain = socket.create_connection(("127.0.0.1", server.tls_port), WAIT_SECONDS)
        with context.wrap_socket(plain, server_hostname="127.0.0.1") as secured:
            return secured.cipher()[0]

    chacha, aes = "TLS_CHACHA20_POLY1305_SHA256", "TLS_AES_128_GCM_SHA256"
    server = start_tls("--tls-ciphersuites", chacha, "--tls-auth-clients", "no")
    assert suite() == chacha
    server.client().config_set("tls-ciphersuites", aes)
    for wrong in ("NONSENSE", "ECDHE-RSA-AES128-GCM-SHA256", "é"):
        with pytest.raises(redis.ResponseError, match="cannot use tls-ciphersuites"):
            server.client().config_set("tls-ciphersuites", wrong)
    assert suite() == aes


def test_client_certificates_are_required_or_optional_but_never_unchecked(start_tls, files):
    server = start_tls()
    for identity in (None, files["other"]):
        with pytest.raises(redis.ConnectionError):
            connect(server, files["ca"], identity).ping()
    server.client().config_set("tls-auth-clients", "optional")
    assert connect(server, files["ca"]).ping()
    with pytest.raises(redis.ConnectionError):
        connect(server, files["ca"], files["other"]).ping()


def test_certificates_change_while_serving_and_a_bad_pair_changes_nothing(start_tls, files):
    server = start_tls("--tls-auth-clients", "no")
    earlier = connect(server, files["ca"])
    with pytest.raises(redis.ResponseError, match="cannot use tls-cert-file and tls-key-file"):
        earlier.config_set("tls-cert-file", files["other"])
    assert connect(server, files["ca"]).ping()
    earlier.config_set("tls-cert-file", files["other"], "tls-key-file", files["other"])
    assert connect(server, files["other ca"]).ping()
    assert earlier.ping()


def test_a_silent_or_plain_client_on_the_tls_port_costs_only_itself(start_tls, files):
    server = start_tls()
    address = ("127.0.0.1", server.tls_port)
    with socket.create_connection(address), socket.create_connection(address) as plain:
        plain.sendall(b"SET k v\r\n")
        assert connect(server, files["ca"], files["own"]).get("k") is None


def test_a_replica_follows_its_primary_over_tls(start_tls):
    primary = start_tls()
    primary.client().set("k", "v")
    replica = start_tls("--tls-replication", "yes", "--replicaof", "127.0.0.1", primary.tls_port)
    wait_for(lambda: replica.client().info("replication")["master_link_status"] == "up")
    assert replica.client().get("k") == b"v"


async def test_a_handshake_has_a_time_limit(autojump_clock):
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    sock = context.wrap_socket(ours, server_side=True, do_handshake_on_connect=False)
    with sock, theirs, pytest.raises(TimeoutError):
        await tls.shake_hands(sock)
    assert trio.current_time() == tls.HANDSHAKE_SECONDS
