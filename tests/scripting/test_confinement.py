import re
from random import Random

import pytest

from keydbpy.config.settings.scripting import SCRIPT_KEYS
from keydbpy.protocol.replies import ErrorReply
from keydbpy.scripting.confinement import is_confined_library, is_confined_script
from keydbpy.scripting.service import Scripting
from shards.locks import SCRIPT_LOCK
from shards.routing import locks_of
from tests.support.lua import library
from tests.support.manual_engine import ManualEngine

PROVEN = [
    "return 1",
    "return redis.call('INCR', KEYS[1])",
    "if redis.call('get', KEYS[1]) == ARGV[1] then return server.pcall('del', KEYS[1]) end",
    "local key, limit = KEYS[1], tonumber(ARGV[1]) return redis.call('INCR', key) > limit",
    "local t = redis.call('TIME') redis.call('RPUSH', KEYS[1], t[1], unpack(ARGV))",
    "for i = 1, #KEYS do redis.call('DEL', KEYS[i]) end -- redis.call('DEL', 'x')",
    "redis.call('MSET', KEYS[1], 'KEYS', KEYS[2], redis.job.due)",
    "redis.call('PUBLISH', 'news', redis.call('JOB', 'PAUSE', redis.job.name))",
    "#!lua flags=no-writes\r\nreturn redis.call('OBJECT', 'ENCODING', KEYS[1])",
]
UNPROVEN = [
    "return redis.call('GET', 'k')",
    "return redis.call('GET', KEYS[1] .. ':suffix')",
    "return redis.call(ARGV[1], KEYS[1])",
    "return redis.call('DEL', KEYS[1], unpack(ARGV))",
    "return redis.call('KEYS', '*')",
    "return redis.call('SORT', KEYS[1], 'BY', 'w*')",
    "local key = KEYS[1] key = 'k' return redis.call('GET', key)",
    "return redis.call('GET', KEYS[1]",
]

# Statements that a script is made of. `K` stands for its keys, and `other` is not among them.
SETUPS = [
    "", "", "", "local key = K[1]", "local key, n = K[2], 1", "local n, key = K[1], K[2]",
    "local key = 'other'", "local key = K[1] .. 'x'", "local key = K[1] and 'other'",
    "local n, key = K[1], 'other'", "local key = K[1] key = 'other'", "local key = K[1]:rep(2)",
    "local key, n = K[1], 1 n, key = 2, 'other'", "local key, t = K[1], {} key, t[1] = 'other', 2",
    "K[1] = 'other'", "K[1], K[2] = 'other', 'other'", "local t = {} K[1], (t).x = 'other', 1",
    "local t = K t[1] = 'other'", "table.insert(K, 1, 'other')", "rawset(K, 1, 'other')",
    "local n = 5. K[1] = 'other'", "local K = {'other', 'other'}", "_G.KEYS[1] = 'other'",
    "loadstring('KEYS[1] = [[other]]')()", "local s = [[ ]] K[1] = 'other' --[[ ]]",
    "local s = '\\\\' K[1] = 'other' --'", "--[==[ ]] ]==] K[1] = 'other'",
    "--[= \n K[1] = 'other'",
    "local _, t = ipairs(K) t[1] = 'other'", "local key = K[1]\n;(function() key = 'other' end)()",
    "local s = 'a' .. K[1]", "local t = {K[1], n = #K}", "local self = K[1]",
    "do local _VERSION = K[1] end", "local arg = K[1]", "local key = K[3] or 'other'",
]  # fmt: skip
KEYS = ["K[1]", "K[2]", "K[#K]", "key", "key", "K[1]..''", "'other'", "ARGV[1]", "self", "_VERSION"]
CALLS = [
    "redis.call('GET', %s)", "redis.pcall('set', %s, 1)", "server.call('MGET', K[1], %s)",
    "redis.call('MSET', K[1], 1, %s, 2)", "redis.call('RENAME', K[1], %s)",
    "redis.call('DEL', %s, unpack{'other'})", "redis.call('MSET', %s, unpack{1, 'other', 2})",
    "redis.call('RPUSH', %s, unpack{1, 2})", "redis['call']('GET', %s)", "redis . call ('GET', %s)",
    "pcall(redis.call, 'GET', %s)", "local r = redis r.call('GET', %s)",
    "redis.call('ZUNION', 2, %s, 'other')", "redis.call('OBJECT', 'ENCODING', %s)",
    "redis.call('G\\69T', %s)", "redis.call('GET' and 'MGET', %s, 'other')",
    "redis.call('SORT', %s, 'STORE', 'other')", "redis.call('MSET', %s, string.match'a'..'')",
]  # fmt: skip
FRAMES = [
    "%s", "%s", "%s", "for _, key in ipairs{'other'} do %s end", "for i = 1, #K do %s end",
    "local function f(key) %s end f('other')", "local function f(K) %s end f{'other', 'other'}",
    "local t = {} function t:f() %s end t.f('other')", "repeat %s until true",
]  # fmt: skip


class Watched(ManualEngine):
    def __init__(self):
        super().__init__()
        Scripting(self.engine)
        self.engine.hooks.before_command.listen(self._note)
        self.touched, self.held = set(), 0

    def send(self, *args):
        self.touched = set()
        reply = self.dispatcher.dispatch(self.client, [str(arg).encode() for arg in args])
        return reply.text.decode() if isinstance(reply, ErrorReply) else reply

    def _note(self, call, command, args):
        self.held = call.unit.holder.held
        if call.depth > 1:
            self.touched.update(command.keys(args))


@pytest.fixture
def node():
    return Watched()


@pytest.mark.parametrize("source", PROVEN + UNPROVEN)
def test_everyday_scripts_are_proven_and_doubtful_ones_are_not(node, source):
    assert is_confined_script(source.encode(), node.engine.catalog) == (source in PROVEN)


@pytest.mark.parametrize("as_function", [False, True])
def test_no_script_that_is_proven_ever_reaches_another_key(node, as_function):
    chance, catalog = Random(1), node.engine.catalog
    proven = escapes = 0
    for _ in range(2500):
        call = chance.choice(CALLS[: chance.choice([5, len(CALLS)])]) % chance.choice(KEYS)
        body = f"{chance.choice(SETUPS)}\n{chance.choice(FRAMES) % call}"
        body = re.sub(r"\bK\b", "KEYS", body)
        if as_function:
            code = library("f", body)
            accepted = is_confined_library(code.encode(), catalog)
            node.send("FUNCTION", "LOAD", "REPLACE", code)
            node.send("FCALL", "f", 2, "a", "b", "other")
        else:
            accepted = is_confined_script(body.encode(), catalog)
            node.send("EVAL", body, 2, "a", "b", "other")
        strays = node.touched - {b"a", b"b"}
        assert not (accepted and strays), body
        proven += accepted and bool(node.touched)
        escapes += bool(strays)
    assert proven > 50 and escapes > 500


def test_a_confined_script_holds_its_keys_and_its_seat_and_nothing_else(node):
    node.send("EVAL", "return redis.call('GET', KEYS[1])", 2, "a", "b")
    assert node.held == locks_of([b"a", b"b"]) | node.dispatcher.unit.seat
    node.send("EVAL", "return redis.call('GET', 'b')", 1, "a")
    assert node.held == locks_of([b"a", b"b"]) | node.dispatcher.unit.seat | SCRIPT_LOCK


@pytest.mark.parametrize("by_setting", [False, True])
def test_a_script_that_declares_its_keys_gets_an_error_for_any_other(node, by_setting):
    source = "return redis.call(unpack(ARGV))"
    if by_setting:
        node.engine.config.set(SCRIPT_KEYS, "declared")
    else:
        source = "#!lua flags=declared-keys\n" + source
    assert node.send("EVAL", source, 1, "{a}1", "INCR", "{a}1") == 1
    assert not node.held & SCRIPT_LOCK
    for request in (["INCR", "{a}2"], ["DBSIZE"], ["SORT", "{a}1", "BY", "w*"], ["FLUSHALL"]):
        assert "only touch the keys that it declares" in node.send(
            "EVAL", source, 1, "{a}1", *request
        )
    assert node("DBSIZE") == 1


def test_the_setting_does_not_stop_a_script_that_a_primary_has_run(node):
    node.engine.config.set(SCRIPT_KEYS, "declared")
    node.client.replaying = True
    assert node.send("EVAL", "return redis.call('INCR', 'k')", 0) == 1


@pytest.mark.parametrize(
    ("code", "proven"),
    [
        ("local function f(k) return redis.call('GET', k[1]) end R('f', f)", True),
        ("local function h(n) return n end R('f', function(k, a) return h(a[1]) end)", True),
        ("local n = 0 R('f', function() n = n + 1 return n end)", False),
        ("local function h() end R('f', function() h = 1 end)", False),
        ("local function h() end R('f', function() function h() end end)", False),
        ("local function h(k) redis.call('GET', k[1]) end R('f', function() h{'x'} end)", False),
        ("local function m() local n return function() n = 1 end end R('f', m())", False),
        ("R('f', function(k, k) return redis.call('GET', k[1]) end)", False),
    ],
)
def test_a_library_is_proven_only_if_nothing_in_it_outlasts_a_call(node, code, proven):
    code = "#!lua name=lib\n" + code.replace("R(", "redis.register_function(")
    assert node.send("FUNCTION", "LOAD", code) == b"lib"
    assert is_confined_library(code.encode(), node.engine.catalog) == proven


def test_a_workers_copy_of_a_function_follows_the_library(node):
    for version in (1, 2):
        body = f"return redis.call('INCRBY', KEYS[1], {version})"
        node.send("FUNCTION", "LOAD", "REPLACE", library("f", body))
        node.send("FCALL", "f", 1, "n")
        assert not node.held & SCRIPT_LOCK
    assert node("GET n") == b"3"
