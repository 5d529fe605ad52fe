import pytest
import redis


@pytest.fixture
def people(r):
    r.rpush("ids", *range(8))
    for number in range(8):
        r.set(f"age:{number}", 50 - number)
        r.hset(f"person:{number}", "name", f"p{number}")


@pytest.mark.usefixtures("people")
def test_patterns_reach_keys_on_every_shard(r):
    assert r.sort("ids", by="age:*", get="person:*->name", store="names") == 8
    assert r.lrange("names", 0, -1) == [b"p%d" % number for number in range(7, -1, -1)]


@pytest.mark.usefixtures("people")
def test_a_weight_that_is_no_number_leaves_the_destination_alone(r):
    r.mset({"age:3": "old", "names": "kept"})
    with pytest.raises(redis.ResponseError, match="can't be converted"):
        r.sort("ids", by="age:*", store="names")
    assert r.get("names") == b"kept"


def test_a_script_sees_an_unsorted_set_in_a_fixed_order(r):
    r.sadd("letters", *"dbca")
    script = "return redis.call('SORT', KEYS[1], 'BY', 'nosort')"
    assert r.eval(script, 1, "letters") == [b"a", b"b", b"c", b"d"]
