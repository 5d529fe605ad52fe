from concurrent.futures import ThreadPoolExecutor

from keydbpy import commands
from keydbpy.config.config import Config
from keydbpy.engine.client import Link
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.pubsub.broker import Broker
from shards.clock import ManualClock
from tests.support.servers import wait_for


def test_a_message_reaches_its_channel_and_each_matching_pattern(wire, r):
    listener = wire()
    assert listener("SUBSCRIBE news") == ["subscribe", "news", ":1"]
    assert listener("PSUBSCRIBE n*") == ["psubscribe", "n*", ":2"]
    assert listener("PSUBSCRIBE x*") == ["psubscribe", "x*", ":3"]
    assert r.publish("news", "hi") == 2
    assert listener.read() == ["message", "news", "hi"]
    assert listener.read() == ["pmessage", "n*", "news", "hi"]
    assert listener("PING") == ["pong", ""]


def test_shard_channels_are_apart_from_channels_and_patterns(wire, r):
    listener = wire(3)
    listener("PSUBSCRIBE *")
    assert listener("SSUBSCRIBE news") == ("ssubscribe", "news", ":1")
    assert r.spublish("news", "hi") == 1
    assert listener.until() == [("smessage", "news", "hi")]
    assert r.pubsub_shardchannels() == [b"news"]
    assert r.pubsub_channels() == []


def test_subscribers_on_every_worker_see_one_order_with_transactions_unbroken(server, wire):
    listeners = [wire() for _ in range(4)]
    for listener in listeners:
        listener("SUBSCRIBE a b")
        listener.read()

    def publish(number):
        client = server.client()
        for round_ in range(50):
            pipe = client.pipeline(transaction=number % 2 == 0)
            pipe.publish("a", f"{number}:{round_}").publish("b", f"{number}:{round_}").execute()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(publish, range(4)))
    first, *others = [[listener.read()[1:] for _ in range(400)] for listener in listeners]
    assert others == [first] * 3
    for position, (channel, text) in enumerate(first):
        if channel == "a" and text[0] in "02":
            assert first[position + 1] == ["b", text]


def test_no_message_follows_the_last_unsubscription(server, wire):
    listener = wire()
    flood = server.client().pipeline(transaction=False)
    for _ in range(3000):
        flood.publish("busy", "x")
    with ThreadPoolExecutor(1) as pool:
        flooding = pool.submit(flood.execute)
        while True:
            assert listener("SUBSCRIBE busy") == ["subscribe", "busy", ":1"]
            assert listener.until("UNSUBSCRIBE")[-1] == ["unsubscribe", "busy", ":0"]
            if flooding.done():
                break


def test_a_closed_connection_leaves_nothing_behind(wire, r):
    listener = wire(3)
    listener.until("SUBSCRIBE a")
    listener.until("PSUBSCRIBE a")
    listener.until("SSUBSCRIBE a")
    names = ("pubsub_channels", "pubsub_patterns", "pubsubshard_channels")
    wait_for(lambda: [r.info("stats")[name] for name in names] == [1, 1, 1])
    listener.close()
    wait_for(lambda: [r.info("stats")[name] for name in names] == [0, 0, 0])
    assert r.publish("a", "x") == 0


def test_a_message_leaves_only_once_its_unit_is_in_the_journal():
    commands.declare_all()
    engine = Engine(Config(), ManualClock(1000))
    engine.wiring.supply(Broker())
    engine.journal.set_store(lambda data: True)
    offsets = []

    class Listening(Link):
        def push(self, data):
            offsets.append(engine.journal.appended)

    dispatcher = Dispatcher(engine)
    listener, writer = engine.clients.new(), engine.clients.new()
    listener.link = Listening()
    dispatcher.dispatch(listener, [b"SUBSCRIBE", b"c"])
    for request in (b"MULTI", b"PUBLISH c m", b"SET k v", b"EXEC"):
        dispatcher.dispatch(writer, request.split())
    assert offsets == [engine.journal.appended] != [0]
