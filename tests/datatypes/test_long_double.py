import platform
import random

import pytest
from redis import ResponseError

from keydbpy.datatypes import long_double


def total(first, second):
    return long_double.add(long_double.parse(first), long_double.parse(second))


@pytest.mark.parametrize(
    "first, second, expected",
    [
        (b"10.50", b"0.1", b"10.6"),
        (b"5.0e3", b"2.0e2", b"5200"),
        (b"1000", b"0.1", b"1000.09999999999999998"),
        (b"-1e-20", b"0", b"0"),
        (b"0x1.8p1", b"-.5", b"2.5"),
        (b"18446744073709551615", b"2", b"18446744073709551616"),
        (b"18446744073709551616", b"3", b"18446744073709551620"),
        (b"-18446744073709551616", b"-1", b"-18446744073709551616"),
        (b"1e4932", b"1e4932", None),
        (b"-inf", b"1", None),
    ],
)
def test_sums_have_64_significant_bits(first, second, expected):
    assert total(first, second) == expected


@pytest.mark.parametrize(
    "text",
    [b"", b".", b"1e", b" 1", b"1 ", b"1_0", b"1\0", b"nan", b"0x", b"1e4933", b"1e-4951"]
    + [b"1e" + b"9" * 5000, b"0" * 5120],
    ids=lambda text: repr(text[:10]),
)
def test_what_is_not_a_long_double_is_refused(text):
    assert long_double.parse(text) is None


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other machines have other long doubles")
def test_sums_equal_those_of_redis(start_redis):
    theirs = start_redis().client()
    theirs.response_callbacks.clear()
    chance = random.Random(1)

    def number():
        exponent = chance.choice([0, 0, 0, 3, -9, 25, -30, 4900, 4925])
        digits = chance.randrange(10 ** chance.randrange(1, 25))
        return b"%d.%de%d" % (chance.randrange(-(10**7), 10**7), digits, exponent)

    for _ in range(300):
        first, second = number(), number()
        theirs.set("k", first)
        try:
            expected = theirs.execute_command("INCRBYFLOAT", "k", second)
        except ResponseError:
            expected = None
        assert total(first, second) == expected, (first, second)
