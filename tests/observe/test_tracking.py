import pytest

from tests.support.servers import wait_for


@pytest.fixture
def cache(wire):
    return wire(3)


def invalidated(cache):
    return [keys for _, keys in cache.until()]


def test_a_reader_is_told_of_the_first_change_only(cache, r):
    cache("CLIENT TRACKING on")
    cache("MGET a b")
    r.set("a", 1)
    r.set("a", 2)
    r.set("unread", 1)
    assert invalidated(cache) == [["a"]]


def test_a_clients_own_write_is_answered_before_it_is_invalidated(cache):
    cache("CLIENT TRACKING on")
    cache("GET a")
    assert cache.until("SET a 1") == ["+OK", ("invalidate", ["a"])]


def test_noloop_hides_own_writes_but_not_an_expiry_that_an_own_read_finds(cache, configure):
    configure("active-expire-enabled", "no")
    cache("CLIENT TRACKING on BCAST NOLOOP")
    assert cache.until("SET a 1 PX 1") == ["+OK"]
    wait_for(lambda: cache("GET a") is None)
    assert invalidated(cache) == [["a"]]


def test_a_broadcast_groups_a_units_keys_by_prefix(cache, r):
    cache("CLIENT TRACKING on BCAST PREFIX a: PREFIX bb:")
    r.mset({"a:1": 1, "c:1": 1, "bb:1": 1, "a:2": 1})
    assert invalidated(cache) == [["a:1", "a:2"], ["bb:1"]]


def test_caching_yes_covers_one_command_or_one_transaction(cache, r):
    for request in ("CLIENT TRACKING on OPTIN", "CLIENT CACHING yes", "GET a", "GET b"):
        cache(request)
    for request in ("CLIENT CACHING yes", "MULTI", "GET c", "GET d", "EXEC", "GET e"):
        cache(request)
    r.mset(dict.fromkeys("abcde", 1))
    assert invalidated(cache) == [["a"], ["c"], ["d"]]


@pytest.mark.parametrize("request_", ["FLUSHDB", "SWAPDB 0 1"])
def test_replacing_a_database_invalidates_everything(cache, r, request_):
    cache("CLIENT TRACKING on")
    r.execute_command(*request_.split())
    assert invalidated(cache) == [None]


def test_invalidations_follow_a_redirection_until_it_breaks(cache, wire, r):
    target = wire()
    target_id = target("CLIENT ID")[1:]
    target("SUBSCRIBE __redis__:invalidate")
    cache(f"CLIENT TRACKING on REDIRECT {target_id}")
    cache("MGET a b")
    r.set("a", 1)
    assert target.read() == ["message", "__redis__:invalidate", ["a"]]
    r.client_kill_filter(_id=target_id)
    r.set("b", 1)
    assert cache.until() == [("tracking-redir-broken", f":{target_id}")]


def test_a_full_table_invalidates_its_oldest_keys(cache, configure, r):
    configure("tracking-table-max-keys", 2)
    cache("CLIENT TRACKING on")
    cache("MGET a b c d")
    assert sorted(invalidated(cache)) == [["a"], ["b"]]
    assert r.info("stats")["tracking_total_keys"] == 2


def test_readers_that_have_gone_do_not_pile_up(cache, wire, r):
    cache("CLIENT TRACKING on")
    for _ in range(30):
        passer = wire(3)
        for request in ("CLIENT TRACKING on", "GET hot", "RESET"):
            passer(request)
    assert r.info("stats")["tracking_total_items"] < 10
    cache.close()
    wait_for(lambda: r.info("stats")["tracking_total_keys"] == 0)
