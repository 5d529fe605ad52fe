"""Compiled, scripts cross to Lua directly. The rest of the suite runs them both ways."""

import sys

import pytest

from keydbpy.scripting import direct
from keydbpy.scripting.chance import Rand48
from keydbpy.scripting.interpreter import Interpreter

pytestmark = pytest.mark.structure


def test_a_compiled_build_on_linux_does_not_fall_back_to_lupa():
    expected = not direct.__file__.endswith(".py")
    is_direct = Interpreter(Rand48(), 2**24, 2**24, for_functions=False).is_direct()
    assert is_direct == expected or sys.platform != "linux"


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        ("0", b"0"),
        ("-7", b"-7"),
        ("2^53", b"9007199254740992"),
        ("-2^62", b"-4611686018427387904"),
        ("0.5", b"0.5"),
        ("1/0", b"inf"),
        ("'a\\0b'", b"a\0b"),
        ("string.rep('x', 2^20 + 1)", b"x" * (2**20 + 1)),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_an_argument_arrives_as_its_text(r, argument, text):
    assert r.eval(f"return redis.call('ECHO', {argument})", 0) == text


def test_long_lists_cross_both_ways(r):
    items = [b"%d" % number for number in range(7000)]
    script = "redis.call('RPUSH', 'l', unpack(ARGV)) return redis.call('LRANGE', 'l', 0, -1)"
    assert r.eval(script, 0, *items) == items


def test_a_reply_or_an_argument_over_the_memory_limit_fails_only_that_script(start_server):
    r = start_server("--lua-memory-limit", "16mb").client()
    large = b"x" * 20 * 2**20
    r.set("large", large)
    for arguments in [("return #(redis.call('GET', 'large') .. 'y')", 0), ("return {}", 0, large)]:
        with pytest.raises(Exception, match="lua-memory-limit"):
            r.eval(*arguments)
        assert r.eval("return redis.call('STRLEN', 'large')", 0) == len(large)
