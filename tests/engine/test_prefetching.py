import random

import pytest

from keydbpy.engine.prefetching import prefetch_keys
from tests.support.manual_engine import ManualEngine

pytestmark = pytest.mark.structure

WRITES = ["SET % v", "HSET % a b", "RPUSH % a", "DEL %", "DEL %"]
NAMES = [b"GET", b"MSET", b"MGET", b"EVAL", b"ZUNION", b"BLPOP", b"OBJECT", b"PING", b"", b"nope"]


def test_fetching_ahead_for_any_requests_changes_nothing_and_keeps_no_lock():
    chance, fetching, plain = random.Random(1), ManualEngine(), ManualEngine()
    words = [b"%d" % number for number in range(300)] + [b"", b"-1", b"k" * 300, b"9" * 30]
    for _ in range(200):
        requests = [
            [chance.choice(NAMES), *chance.choices(words, k=chance.choice([0, 1, 2, 5, 250]))]
            for _ in range(chance.randint(1, 16))
        ]
        prefetch_keys(fetching.dispatcher, fetching.client, requests)
        assert fetching.dispatcher.unit.holder.held == 0
        for _ in range(5):
            write = chance.choice(WRITES).replace("%", str(chance.randrange(300)))
            assert fetching(write) == plain(write)
    assert fetching.effects() == plain.effects()
    assert fetching.dispatcher.stats.misses == plain.dispatcher.stats.misses
