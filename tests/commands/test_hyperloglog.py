import random

import pytest
import redis

from keydbpy.datatypes.hyperloglog import counter


def test_the_bytes_are_those_of_redis_from_empty_to_dense(r, start_redis):
    real = start_redis().client()
    chance = random.Random(1)
    forms = set()
    for step in range(24):
        elements = [chance.randbytes(chance.randrange(20)) for _ in range(step * 8)]
        replies = []
        for client in (r, real):
            batch = client.pipeline().pfadd("all", *elements).pfadd(f"part{step % 3}", *elements)
            batch.delete("union").pfmerge("union", "part0", "part1", "part2").get("union")
            replies.append(batch.get("all").pfcount("all").get("all").execute())
        assert replies[0] == replies[1]
        forms.add(counter.is_dense(replies[0][-1]))
    assert forms == {False, True}


def test_crowded_registers_are_spelled_as_redis_spells_them(r, start_redis):
    real = start_redis("--hll-sparse-max-bytes", 16_000).client()
    chance = random.Random(2)
    for _ in range(30):
        sources = []
        for _ in range(2):
            places = [(chance.randrange(40), chance.randint(1, 2)) for _ in range(40)]
            sources.append(counter.raised(counter.EMPTY, places, 3000))
        for client in (r, real):
            client.mset({"a": sources[0], "b": sources[1]})
            client.pfmerge("a", "b")
        assert r.get("a") == real.get("a")


@pytest.mark.parametrize("runs", [b"", b"\x7f", b"\x00", b"\x7f\xff\x83", b"\x7f\xfe\x83"])
def test_a_damaged_counter_is_refused_and_left_alone(r, runs):
    damaged = counter.without_estimate(counter.EMPTY[:16]) + runs
    r.set("key", damaged)
    for command in (["PFCOUNT", "key"], ["PFCOUNT", "key", "other"], ["PFMERGE", "key"]):
        with pytest.raises(redis.ResponseError, match="INVALIDOBJ"):
            r.execute_command(*command)
    assert r.get("key") == damaged


def test_a_pfadd_that_meets_damage_keeps_none_of_its_elements(r):
    damaged = counter.EMPTY + b"x" * 2950
    r.set("key", damaged)
    with pytest.raises(redis.ResponseError, match="INVALIDOBJ"):
        r.pfadd("key", *range(100))
    assert r.get("key") == damaged
