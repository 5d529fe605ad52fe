import pytest
import redis

SETTING = "notify-keyspace-events"


@pytest.fixture
def listener(wire):
    listener = wire(3)
    listener("PSUBSCRIBE __key*")
    return listener


def heard(listener):
    return [frame[2:] for frame in listener.until()]


def test_a_write_is_published_by_key_and_by_event(configure, listener, server):
    configure(SETTING, "KEA")
    server.client(db=3).set("k", "v")
    assert heard(listener) == [("__keyspace@3__:k", "set"), ("__keyevent@3__:set", "k")]


def test_only_the_chosen_classes_are_published(configure, listener, r):
    configure(SETTING, "Elm")
    r.set("k", "v")
    r.rpush("list", "x")
    r.get("missing")
    assert heard(listener) == [
        ("__keyevent@0__:rpush", "list"),
        ("__keyevent@0__:keymiss", "missing"),
    ]


def test_nothing_is_published_without_k_or_e(configure, listener, r):
    configure(SETTING, "A")
    r.set("k", "v")
    assert heard(listener) == []


def test_an_expiry_that_no_client_caused_is_published(configure, listener, r):
    configure(SETTING, "Ex")
    r.set("k", "v", px=1)
    assert listener.read()[2:] == ("__keyevent@0__:expired", "k")


def test_an_unknown_letter_is_refused_and_changes_nothing(configure, r):
    configure(SETTING, "KEA")
    with pytest.raises(redis.ResponseError, match="Invalid event class"):
        r.config_set(SETTING, "Kq")
    assert r.config_get(SETTING) == {SETTING: "AKE"}
