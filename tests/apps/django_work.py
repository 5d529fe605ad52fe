"""Real work through django-redis: the cache, its locks and sessions."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import django
from django.conf import settings
from django.contrib.sessions.backends.cache import SessionStore
from django.core.cache import cache
from scenario import URL, WAIT_SECONDS, announce, connection, eventually, run, worker


def values_come_back():
    values = {"text": "naïve", "number": 7, "nested": {"a": [1, None]}, "large": bytes(2**20)}
    cache.set_many(values)
    assert cache.get_many([*values, "missing"]) == values
    assert not cache.add("text", "other")
    assert cache.get_or_set("fresh", lambda: 5) == 5
    assert cache.delete_many(["text", "missing"]) == 1


def entries_expire():
    cache.set("brief", 1, timeout=0.2)
    cache.set("lasting", 1, timeout=1000)
    eventually(lambda: cache.get("brief") is None, "the entry to expire")
    assert 0 < cache.ttl("lasting") <= 1000
    assert cache.persist("lasting")
    assert cache.ttl("lasting") is None


def counters_lose_nothing():
    cache.set("hits", 0)
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(cache.incr, ["hits"] * 400)) == list(range(1, 401))


def a_lock_excludes_others():
    def add_one(_):
        with cache.lock("guard", timeout=WAIT_SECONDS, sleep=0.002):
            cache.set("guarded", cache.get("guarded", 0) + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_one, range(100)))
    assert cache.get("guarded") == 100


def the_lock_of_a_killed_holder_frees_itself():
    with worker(__file__, "hold"):
        eventually(lambda: cache.has_key("held"), "the lock to be taken")
        assert not cache.lock("held").acquire(blocking=False)
    assert cache.lock("held").acquire(blocking_timeout=WAIT_SECONDS)


def hold_a_lock():
    lock = cache.lock("held", timeout=3)
    lock.acquire()
    for _ in range(WAIT_SECONDS * 5):
        time.sleep(0.2)
        lock.reacquire()


def patterns_find_and_delete_keys():
    cache.set_many({f"page:{number}": number for number in range(500)})
    assert len(set(cache.iter_keys("page:*"))) == 500
    assert cache.delete_pattern("page:1*") == 111
    assert len(cache.keys("page:*")) == 389


def a_session_is_kept():
    session = SessionStore()
    session["cart"] = [1, 2]
    session.create()
    assert SessionStore(session.session_key)["cart"] == [1, 2]


def clearing_empties_the_database():
    cache.clear()
    assert connection.dbsize() == 0


if __name__ == "__main__":
    backend = {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": URL}
    settings.configure(CACHES={"default": backend})
    django.setup()
    if sys.argv[1:] == ["hold"]:
        sys.exit(hold_a_lock())
    announce("django-redis")
    run(
        values_come_back,
        entries_expire,
        counters_lose_nothing,
        a_lock_excludes_others,
        the_lock_of_a_killed_holder_frees_itself,
        patterns_find_and_delete_keys,
        a_session_is_kept,
        clearing_empties_the_database,
    )
