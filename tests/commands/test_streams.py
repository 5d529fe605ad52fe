"""Waiting, and what outlasts a restart. The differential test covers replies and errors."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support.servers import wait_for


@pytest.fixture
def waiting(server, r):
    """Sends a command on a new connection, and gives its future once it is blocked."""

    def start(*args):
        blocked = r.info("clients")["blocked_clients"]
        client = server.client(protocol=2)
        client.response_callbacks.clear()
        future = pool.submit(client.execute_command, *args)
        wait_for(lambda: r.info("clients")["blocked_clients"] > blocked)
        return future

    with ThreadPoolExecutor(4) as pool:
        yield start


def test_every_waiting_reader_gets_only_what_came_after_it_asked(r, waiting):
    r.xadd("b", {"n": 1}, id="1-0")
    readers = [waiting("XREAD", "BLOCK", 0, "STREAMS", "a", "b", "$", "$") for _ in range(2)]
    r.xadd("b", {"n": 2}, id="2-0")
    assert [reader.result() for reader in readers] == [[[b"b", [[b"2-0", [b"n", b"2"]]]]]] * 2


def test_waiting_consumers_take_entries_in_the_order_that_they_came(r, waiting):
    r.xgroup_create("s", "g", mkstream=True)
    readers = [
        waiting("XREADGROUP", "GROUP", "g", name, "BLOCK", 0, "STREAMS", "s", ">") for name in "ab"
    ]
    for number, reader in enumerate(readers, 1):
        r.xadd("s", {"n": "x"}, id=number)
        assert reader.result() == [[b"s", [[b"%d-0" % number, [b"n", b"x"]]]]]
    assert [row["consumer"] for row in r.xpending_range("s", "g", "-", "+", 9)] == [b"a", b"b"]


@pytest.mark.parametrize(
    ("command", "error"),
    [("XGROUP DESTROY s g", "NOGROUP"), ("DEL s", "NOGROUP"), ("SET s x", "WRONGTYPE")],
)
def test_a_waiting_consumer_is_told_when_its_group_goes(r, waiting, command, error):
    r.xgroup_create("s", "g", mkstream=True)
    reader = waiting("XREADGROUP", "GROUP", "g", "c", "BLOCK", 0, "STREAMS", "s", ">")
    r.execute_command(*command.split())
    with pytest.raises(redis.ResponseError, match=error):
        reader.result()


def test_ids_keep_rising_when_the_clock_is_behind_them(r):
    r.xadd("s", {"a": 1}, id=f"{2**62}-{2**64 - 1}")
    assert r.xadd("s", {"a": 1}) == b"%d-0" % (2**62 + 1)


def test_concurrent_consumers_get_each_entry_once(server, r):
    r.xgroup_create("s", "g", mkstream=True)

    def consume(name):
        client = server.client(protocol=2)
        return [client.xreadgroup("g", name, {"s": ">"}, 1, 0)[0][1][0][0] for _ in range(50)]

    with ThreadPoolExecutor(4) as pool:
        taken = pool.map(consume, "abcd")
        added = [r.xadd("s", {"n": number}) for number in range(200)]
        assert sorted(entry_id for ids in taken for entry_id in ids) == sorted(added)


def test_a_restart_keeps_ids_trims_and_deliveries_whatever_the_block_size(start_server):
    server = start_server()
    client = server.client()
    client.config_set("stream-node-max-entries", 7)
    client.xgroup_create("s", "g", mkstream=True)
    for number in range(30):
        client.xadd("s", {"n": number}, maxlen=10, approximate=True)
    client.xreadgroup("g", "c", {"s": ">"}, count=3)
    client.xreadgroup("g", "c", {"s": "0"}, count=1)

    def state():
        info = server.client().xinfo_stream("s", full=True)
        (group,) = info["groups"]
        return info["length"], info["entries"], group["pending"], group["entries-read"]

    before = state()
    assert before[0] == 16
    assert [row[3] for row in before[2]] == [2, 1, 1]
    server.kill()
    server.start()
    assert state() == before


def test_a_rough_trim_by_id_keeps_a_block_whose_deleted_entries_reach_that_id(r):
    for number in (1, 2, 3):
        r.xadd("s", {"n": number}, id=number)
    r.xdel("s", 3)
    assert r.xtrim("s", minid=3, approximate=True) == 0
    assert r.xtrim("s", minid=3, approximate=False) == 2
