"""What a unit promises while other threads go on: its time, its record and its waiters."""

import tracemalloc
from functools import partial

import pytest

from keydbpy.engine import journal
from keydbpy.engine.client import Link
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.expiry import Sweeper
from keydbpy.engine.gates import PARKED
from keydbpy.observe.clients import Census
from keydbpy.observe.tracking import Tracking
from keydbpy.protocol import wire
from keydbpy.protocol.encoder import encode_command
from keydbpy.scripting.service import Scripting
from shards.routing import lock_of, stripe_of
from shards.waiting import Waiting
from tests.support.manual_engine import ManualEngine
from tests.support.twins import twin_of


class Parks(Waiting):
    parks = True


class Inbox(Link):
    def __init__(self, replies):
        self.resume = replies.append

    def input_bytes(self):
        raise AssertionError("a client was looked at")


@pytest.fixture
def run():
    return ManualEngine()


def block(run, line, count=1):
    replies = []
    for _ in range(count):
        client = run.engine.clients.new()
        client.link = Inbox(replies)
        run.engine.clients.register(client)
        run.dispatcher.dispatch(client, line.encode().split())
    return replies


@pytest.mark.parametrize("other", ["the sweep", "GET b", "INCR b", "MOVE b 1"])
def test_no_key_expires_under_a_script_that_has_yet_to_touch_it(run, other):
    Scripting(run.engine)
    run("SET a 1 PX 100"), run("SET b 2 PX 100"), run("SET free 3")
    worker, client = Dispatcher(run.engine, Parks(), 0), run.engine.clients.new()
    answers = []

    def between_the_reads(call, command, args):
        if command.name == "ping":
            run.clock.advance(200)
            if other == "the sweep":
                sweeper = Sweeper(run.engine.keyspace.stripes[stripe_of(b"b")])
                answers.append(worker.try_unit(lock_of(b"b"), sweeper.sweep))
            else:
                answers.append(worker.dispatch(client, other.encode().split()) is PARKED)
            answers.append(worker.dispatch(client, [b"GET", b"free"]))

    run.engine.hooks.before_command.listen(between_the_reads)
    source = b"return {redis.call('GET', 'a'), redis.call('PING') and redis.call('GET', 'b')}"
    assert run.dispatcher.dispatch(run.client, [b"EVAL", source, b"0"]) == [b"1", b"2"]
    assert answers == [True, b"3"]
    assert run("EXISTS a b") == 0


def test_a_record_is_whole_or_absent_when_memory_runs_out_and_comes_later():
    class Scarce(twin_of(wire).Buffer):
        full = True

        def bulk(self, data):
            if data == b"large" and Scarce.full:
                raise MemoryError
            super().bulk(data)

    stored, troubles = [], []
    log = twin_of(journal).Journal(troubles.append)
    log._buffer = Scarce()
    log.set_store(lambda data: stored.append(data) or True)
    first, large, last = [b"INCR", b"a"], [b"SET", b"b", b"large"], [b"DEL", b"b"]
    log.append([0], [first], False)
    log.append([0, 1], [first, large], False)
    end = log.append([1], [last], False)
    assert (log.commit(), stored, log.committed, troubles) == (False, [], 0, [True])
    Scarce.full = False
    assert log.commit() and troubles == [True, False]
    records = [
        [b"SELECT", b"0"],
        first,
        [b"MULTI"],
        first,
        [b"SELECT", b"1"],
        large,
        [b"EXEC"],
        last,
    ]
    assert stored == [b"".join(map(encode_command, records))]
    assert log.committed == end == len(stored[0])


def peak_memory_of(work):
    """It stands in for time: whatever goes through all the waiters lists them."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_push_costs_by_the_clients_served_and_not_by_those_waiting(run):
    replies = block(run, "BLPOP q other 0", 5000)
    run("RPUSH q 1")
    assert peak_memory_of(partial(run, "RPUSH q 2 3")) < 20_000
    assert replies == [[b"q", b"1"], [b"q", b"2"], [b"q", b"3"]]


def test_an_entry_is_offered_to_one_more_of_a_groups_readers_than_it_serves(run):
    run("XGROUP CREATE s g $ MKSTREAM"), run("XGROUP CREATE s h $")
    replies = block(run, "XREADGROUP GROUP g c BLOCK 0 STREAMS s >", 5000)
    others = block(run, "XREADGROUP GROUP h c BLOCK 0 STREAMS s >")
    far = block(run, "XREAD BLOCK 0 STREAMS s 9-9", 100)
    near = block(run, "XREAD BLOCK 0 STREAMS s $", 3)
    commands = []
    run.engine.hooks.before_command.listen(lambda call, command, args: commands.append(command))
    run("XADD s 1-1 f v")
    assert list(map(len, (replies, others, far, near))) == [1, 1, 0, 3]
    assert len(commands) == 1 + 5 + 2


def test_info_counts_blocked_clients_without_looking_at_them(run):
    block(run, "BLPOP q 0", 30), block(run, "BLPOP r 5", 20)
    run("RPUSH r 1")
    info = Census(run.engine, Tracking(run.engine)).info()
    counts = [info[name] for name in ("blocked_clients", "clients_in_timeout_table")]
    assert [*counts, info["connected_clients"], info["total_blocking_keys"]] == [49, 19, 50, 2]


def test_an_element_goes_down_a_chain_of_waiters_in_other_stripes_before_the_next_command(run):
    assert len(set(map(stripe_of, [b"a", b"b", b"c", b"d"]))) == 4
    replies = [block(run, line) for line in ("BRPOPLPUSH a b 0", "BRPOPLPUSH b c 0", "BLPOP d c 0")]
    run("RPUSH a x")
    assert replies == [[b"x"], [b"x"], [[b"c", b"x"]]]
    assert run.engine.blocking.spread == 0
