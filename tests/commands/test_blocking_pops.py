import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from shards.routing import stripe_of
from tests.support.servers import wait_for
from tests.support.transcripts import check


def blocked(server, line):
    """Send a command, wait until it blocks, and return its connection."""
    observer = server.client()
    before = observer.info("clients")["blocked_clients"]
    connection = server.client(protocol=2).connection_pool.get_connection()
    connection.send_command(*line.split())
    wait_for(lambda: observer.info("clients")["blocked_clients"] > before, "the client to block")
    return connection


@pytest.mark.parametrize(
    "wait, feed, first, second",
    [
        ("BLPOP x k 0", "RPUSH k a b", [b"k", b"a"], [b"k", b"b"]),
        ("BLMPOP 0 2 x k RIGHT", "RPUSH k a b", [b"k", [b"b"]], [b"k", [b"a"]]),
        ("BLMOVE k x LEFT LEFT 0", "RPUSH k a b", b"a", b"b"),
        ("BZPOPMIN x k 0", "ZADD k 1 a 2 b", [b"k", b"a", b"1"], [b"k", b"b", b"2"]),
        ("BZMPOP 0 1 k MAX", "ZADD k 1 a 2 b", [b"k", [[b"b", b"2"]]], [b"k", [[b"a", b"1"]]]),
    ],
)
def test_waiters_are_served_in_the_order_they_came(server, r, wait, feed, first, second):
    waiters = [blocked(server, wait) for _ in range(2)]
    r.execute_command(*feed.split())
    assert not r.exists("k")
    assert [waiter.read_response() for waiter in waiters] == [first, second]


@pytest.mark.parametrize("arrival", ["RENAME other k", "COPY other k DB 0", "MOVE k 0"])
def test_a_list_that_arrives_whole_serves_its_waiter(server, arrival):
    waiter = blocked(server, "BLPOP k 0")
    writer = server.client(db=0 if "RENAME" in arrival else 1)
    writer.rpush(arrival.split()[1], "a")
    writer.execute_command(*arrival.split())
    assert waiter.read_response() == [b"k", b"a"]


def test_timeouts_are_checked_and_the_shortest_still_ends(server):
    check(
        server,
        """
        BLPOP k -1 -> ! timeout is negative
        BLPOP k soon -> ! timeout is not a float
        BLPOP k 1e16 -> ! timeout is out of range
        BZPOPMIN k 0.000001 -> nil
        """,
    )


def test_brpoplpush_with_short_timeouts_moves_each_element_once(server, r):
    sources = [b"from%d" % number for number in range(4)]
    assert len({stripe_of(key) for key in [*sources, b"to"]}) > 1
    elements = [b"%d" % number for number in range(400)]
    fed = threading.Event()

    def consume(source):
        client = server.client()
        taken = []
        while not fed.is_set() or client.llen(source):
            taken.append(client.brpoplpush(source, "to", 0.001))
        # A second reply to any call would be read here.
        assert client.echo("end") == b"end"
        return [element for element in taken if element is not None]

    with ThreadPoolExecutor(8) as pool:
        consumers = [pool.submit(consume, source) for source in sources * 2]
        try:
            for index, element in enumerate(elements):
                r.lpush(sources[index % 4], element)
        finally:
            fed.set()
        received = [element for consumer in consumers for element in consumer.result()]
    assert sorted(received) == sorted(r.lrange("to", 0, -1)) == sorted(elements)
