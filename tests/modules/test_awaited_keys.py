import pytest

from tests.support import clusters
from tests.support.servers import wait_for
from tests.support.wire import Wire

pytestmark = pytest.mark.compiled


def blocked_by(server, request):
    waiter, r = Wire(server), server.client()
    waiter.send(request)
    wait_for(lambda: r.info("clients")["blocked_clients"] == 1, "the client to block")
    return waiter


def test_a_client_waits_for_a_key_until_it_is_served_or_its_time_is_up(server, wire):
    send = wire()
    assert send("ex.await t 3 5") == "timed out"
    waiter = blocked_by(server, "ex.await t 3 0")
    send("ex.add t 2")
    send("ex.add t 2")
    send("ex.add t 2")
    assert waiter.read() == ":4"
    send("MULTI")
    send("ex.await t 9 0")
    assert send("EXEC") == ["-ERR Blocking module command called from transaction"]


def test_a_module_hears_that_a_blocked_client_has_gone(r, server):
    before = r.info("example")["example_disconnections"]
    blocked_by(server, "ex.await t 1 0").close()
    wait_for(lambda: r.info("example")["example_disconnections"] == before + 1, "the callback")


def test_a_modules_write_serves_a_client_before_the_next_command(server, r):
    for _ in range(20):
        waiter = blocked_by(server, "ex.await t 1 0")
        r.pipeline(transaction=False).execute_command("ex.add", "t", 1).delete("t").execute()
        assert r.info("clients")["blocked_clients"] == 0
        assert waiter.read() == ":1"


@pytest.mark.parametrize("request_", ["RENAME high t", "COPY high t REPLACE"])
def test_a_value_that_replaces_another_wakes_a_client(server, wire, request_):
    send = wire()
    send("ex.add t 1")
    send("ex.add high 9")
    waiter = blocked_by(server, "ex.await t 9 0")
    send(request_)
    assert waiter.read() == ":9"


def test_a_reply_callback_cannot_block_its_client_again(server, wire):
    waiter = blocked_by(server, "ex.await_twice t")
    wire()("ex.add t 1")
    assert waiter.read().endswith("a client that is blocked already")
    assert waiter.until() == []


def test_a_client_is_unblocked_when_its_server_becomes_a_replica(server, start_hosting):
    demoted = start_hosting()
    waiter = blocked_by(demoted, "ex.await t 1 0")
    Wire(demoted)(f"REPLICAOF 127.0.0.1 {server.port}")
    assert waiter.read().startswith("-UNBLOCKED")


def test_a_value_moves_with_its_slot_and_a_waiting_client_is_sent_after_it(start_hosting, tmp_path):
    nodes = [
        start_hosting(*clusters.node_flags(60_000), directory=tmp_path / name) for name in "ab"
    ]
    source, target = clusters.form(nodes)
    here, there = Wire(source), Wire(target)
    slot = here("CLUSTER KEYSLOT b")[1:]
    assert here("ex.add b 2") == ":2"
    waiter = blocked_by(source, "ex.await b 9 0")
    there(f"CLUSTER SETSLOT {slot} IMPORTING {clusters.id_of(source)}")
    here(f"CLUSTER SETSLOT {slot} MIGRATING {clusters.id_of(target)}")
    assert here(f"MIGRATE 127.0.0.1 {target.port} b 0 60000") == "+OK"
    for send in (there, here):
        assert send(f"CLUSTER SETSLOT {slot} NODE {clusters.id_of(target)}") == "+OK"
    assert waiter.read() == f"-MOVED {slot} 127.0.0.1:{target.port}"
    assert there("ex.add b 1") == ":3"


def test_client_unblock_runs_a_timeout_callback_that_opens_a_key(server, r):
    waiter = blocked_by(server, "ex.await t 1 0")
    assert any(r.client_unblock(int(client["id"])) for client in r.client_list())
    assert waiter.read() == "timed out"
