import random
import threading

import pytest

from tests.support.transcripts import check

# How to add a name, remove one, and walk them all.
KINDS = {
    "keys": (lambda r, n: r.set(n, 1), lambda r, n: r.delete(n), lambda r: r.scan_iter(count=5)),
    "set": (
        lambda r, n: r.sadd("k", n),
        lambda r, n: r.srem("k", n),
        lambda r: r.sscan_iter("k", count=5),
    ),
    "hash": (
        lambda r, n: r.hset("k", n, 1),
        lambda r, n: r.hdel("k", n),
        lambda r: (field for field, _ in r.hscan_iter("k", count=5)),
    ),
    "zset": (
        lambda r, n: r.zadd("k", {n: len(n)}),
        lambda r, n: r.zrem("k", n),
        lambda r: (member for member, _ in r.zscan_iter("k", count=5)),
    ),
}


@pytest.mark.parametrize("add, remove, walk", KINDS.values(), ids=KINDS)
def test_a_scan_returns_all_that_stays_while_others_write(server, r, add, remove, walk):
    chance = random.Random(1)
    staying = {b"stays%d" % number for number in range(400)}
    passing = [b"passes%d" % number for number in range(400)]
    with r.pipeline(transaction=False) as batch:
        for name in chance.sample([*sorted(staying), *passing], 800):
            add(batch, name)
        batch.execute()
    steps = threading.Semaphore(0)
    done = threading.Event()

    def churn():
        writer = server.client()
        while not done.is_set():
            chance.choice([add, remove, remove])(writer, chance.choice(passing))
            steps.release()

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        seen = {name for name in walk(r) if steps.acquire(timeout=60)}
    finally:
        done.set()
        thread.join()
    assert staying <= seen <= staying | set(passing)


def test_scan_filters_by_pattern_and_type(server):
    check(
        server,
        """
        MSET a1 x b1 x -> OK
        SADD a2 x -> 1
        SCAN 0 MATCH a* TYPE STRING -> [0 [a1]]
        SCAN 0 TYPE set -> [0 [a2]]
        SCAN 18446744073709551615 -> [0 []]
        SCAN 18446744073709551616 -> ! invalid cursor
        SCAN 0 COUNT 0 -> ! syntax error
        SSCAN a2 0 TYPE set -> ! syntax error
        SSCAN a1 0 -> ! WRONGTYPE
        KEYS b? -> [b1]
        """,
    )


@pytest.mark.parametrize("prefix", ["key", "{tag}"])
def test_scan_looks_at_as_many_keys_as_count_says(r, prefix):
    names = {f"{prefix}{number}".encode() for number in range(3000)}
    r.mset(dict.fromkeys(names, 1))
    cursor, pages = None, []
    while cursor != 0:
        cursor, page = r.scan(cursor or 0, count=7)
        pages.append(page)
    # Two keys may share a position, and those are not parted.
    assert {len(page) for page in pages[:-1]} <= {7, 8}
    assert sorted(key for page in pages for key in page) == sorted(names)
