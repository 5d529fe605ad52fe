import random

import pytest

from keydbpy.protocol.glob import matcher
from keydbpy.protocol.numbers import format_double, try_double, try_integer
from keydbpy.protocol.wire import digits_of, small_number


@pytest.fixture
def redis(start_server, peer):
    client = start_server("--save", "", program=[peer("redis-server")]).client(protocol=2)
    client.response_callbacks.clear()
    return client


@pytest.mark.parametrize("text", [b"", b"-", b"+1", b" 1", b"01", b"-0", b"1_0", b"%d" % 2**63])
def test_only_the_canonical_spelling_is_an_integer(text):
    assert try_integer(text) is None


@pytest.mark.parametrize("text", [b"", b"nan", b" 1", b"1 ", b"1_0", b"1e999", b"1e-999", b"1\0"])
def test_what_redis_refuses_is_not_a_double(text):
    assert try_double(text) is None


def test_doubles_are_laid_out_as_redis_does(redis):
    values = [
        sign * float(f"{digits}e{exponent}")
        for sign in (1, -1)
        for digits in ("1", "1.5", "1.234567", "1.234567891234")
        for exponent in range(-12, 22)
    ]
    redis.zadd("z", {str(number): value for number, value in enumerate(values)})
    scores = redis.execute_command("ZMSCORE", "z", *range(len(values)))
    assert [format_double(value) for value in values] == scores


def test_globs_match_what_they_match_in_redis(redis):
    chance = random.Random(1)
    keys = {bytes(chance.choices(b"ab-]\\^", k=chance.randint(1, 4))) for _ in range(300)}
    redis.mset(dict.fromkeys(keys, 1))
    for _ in range(1500):
        pattern = bytes(chance.choices(b"ab**?[]^-\\", k=chance.randint(1, 6)))
        assert set(filter(matcher(pattern), keys)) == set(redis.keys(pattern)), pattern


def test_a_pattern_of_many_stars_does_not_backtrack():
    assert not matcher(b"a*" * 200 + b"b")(b"a" * 10_000)


@pytest.mark.parametrize("text", [b"", b"-1", b"01", b"1a", b" 1", b"1" * 19])
def test_the_quick_reader_leaves_unusual_numbers_to_the_full_one(text):
    assert small_number(text) == -1


@pytest.mark.parametrize("number", [0, 7, 10, 10**18 - 1])
def test_a_small_number_reads_back_from_its_digits(number):
    assert small_number(digits_of(number)) == number
