"""Each script must give the very bytes that Redis 7.2 gives."""

import random

import pytest

from tests.support.lua import library, raw
from tests.support.servers import Server

ERRORS = r"""
return (
error('x')
error({err='FOO bar'})
error()
error(5)
redis.call('nope')
return redis.call()
redis.call('get')
redis.call('get', {})
redis.call('mset', 'a', 1, 'b', true)
return redis.pcall('multi')
a = 1
return a
redis.x = 1
redis.call('set', 'a', 'b') return redis.call('incr', 'a')
return {pcall(redis.call, 'incr', 'a')}
return {xpcall(function() redis.call('incr', 'a') end, function(e) return e.err end)}
return {redis.error_reply('x'), redis.error_reply(''), redis.error_reply('-A b\r\n')}
return {redis.error_reply(), redis.status_reply(), redis.status_reply('a\nb'), {err=''}}
redis.sha1hex()
redis.log()
redis.log('a', 'b')
redis.log(9, 'b')
redis.setresp(4)
redis.set_repl(9)
redis.acl_check_cmd('nope')
math.random(0)
unpack({}, 1, 2^31 - 1)
pairs(nil)
table.insert(nil, 1)
local function f() return 1 + f() end return f()
"""

VALUES = r"""
return {1e100, -1.5, true, false, {}, {{1}}, KEYS, ARGV, type, nil, 2}
return {{double=1.5}, {big_number='1\r\n2'}, {map={a=1}}, {set={a=true}}}
return {verbatim_string={format='txt', string='x'}}
return setmetatable({}, {__index=function() error('called') end})
for _, n in ipairs{0.1, 1e18, 1e19, 1/0, 2^62, 2^63, 1e-7} do redis.call('rpush', 'l', n) end
return redis.call('lrange', 'l', 0, -1)
redis.call('hset', 'h', 'a', 1) redis.call('zadd', 'z', 1.5, 'm') redis.call('sadd', 's', 'm')
return {redis.call('hgetall', 'h'), redis.call('zscore', 'z', 'm'), redis.call('get', 'none')}
redis.setresp(3) return {redis.call('hgetall', 'h'), redis.call('smembers', 's'), true, false}
redis.setresp(3) return {redis.call('zrange', 'z', 0, -1, 'withscores'), redis.call('get', 'n')}
return redis.call('mget', 'a', 'none')
return redis.call('blpop', 'none', 0)
local t = {} for i = 1, 7000 do t[i] = i end return redis.call('rpush', 'big', unpack(t))
return redis.call('lrange', 'big', 0, -1)
return {redis.sha1hex(''), redis.sha1hex(5), redis.acl_check_cmd('get', 'a')}
math.randomseed(7) return {math.random(1000000), math.random(5, 99), tostring(math.random())}
math.randomseed(-1) return math.random(1000000)
return coroutine.wrap(function() coroutine.yield(redis.call('ping')) end)()
return {loadstring('return 7')(), getmetatable('').__index == string, rawget(_G, 'cjson') ~= nil}
local n = 0 for _ in pairs(bit) do n = n + 1 end return n
return {"return redis.call(", [==[ function(a, b, c, d, ...) ]==]}
local function f(a,b,c,d,...) return #arg end return f(1,2,3,4,5,6)
local function f(a,b,c,d,...) if a then return {arg.n, arg[2]} end end return f(1,2,3,4,nil,6)
local function f(a,b,c,arg,...) do return {type(arg), ...} end end return f(1,2,3,4,5)
local function f(a,b,c,d,...) return function(...) return ... end, arg end return {f(1,2,3,4,5)}
local t = {} function t:f(a,b,c,...) return (function() return arg end)() end return t:f(1,2,3,4)
"""

JSON = r"""
cjson.encode({1, 2, [20]=3})
cjson.encode({1, [5]=3})
cjson.encode({[true]=1})
cjson.encode(type)
cjson.encode(1/0)
cjson.encode("a/\127\1\200\"")
cjson.encode({[1.5]=1e15})
cjson.encode(cjson.decode(' {"a":[1,2.5e3,-0.1,true,null,{},[]]} '))
cjson.decode('"x\\u00e9\\ud83d\\ude00\\u20ac\\n\\u0000"')
{tostring(cjson.decode('0x1f')), tostring(cjson.decode('-Infinity')), cjson.decode('+1')}
{type(cjson.null), tostring(cjson.null), cjson.null}
cjson.decode('')
cjson.decode('[1,]')
cjson.decode('{1:2}')
cjson.decode('{"a" 2}')
cjson.decode('{"a":2 3')
cjson.decode('1 2')
cjson.decode('"a')
cjson.decode('"\\q"')
cjson.decode('"\\ud800"')
cjson.decode('-')
cjson.decode('nul')
cjson.decode(('['):rep(1001))
cjson.encode_max_depth(0)
{cjson.encode_sparse_array()}
(function() local j = cjson.new() j.encode_number_precision(3) return j.encode(math.pi) end)()
(function() local t = {} t[1] = t return cjson.encode(t) end)()
"""

BINARY = r"""
cmsgpack.pack()
cmsgpack.pack({}, {1, 'a'}, {a=false}, 1/0, 1.5, 2^63, -2^63, cjson.null, ('x'):rep(300))
cmsgpack.unpack('\145')
cmsgpack.unpack('\221\255\255\255\255')
cmsgpack.unpack('\193')
cmsgpack.unpack_one('\1', 5)
{cmsgpack.unpack_limit('\1\2\3', 2)}
{cmsgpack.unpack_one('\1\146\161a\195', 1)}
struct.pack('q', 1)
struct.pack('i33', 1)
struct.pack('c3', 'a')
struct.pack('>fdhsc2c0', 0.1, -1e-320, -2, 'a', 'bcd', 'ef')
struct.pack('<!4bifi10', 1, -5, 1e39, -2)
{struct.unpack('>Bc0sl', '\2abc\0\255\255\255\255\255\255\255\254')}
struct.unpack('i', 'a')
struct.unpack('s', 'a')
{struct.size('!bdlThx'), struct.size('!4bd'), struct.size('!bi3')}
{bit.tobit(1.5), bit.tobit(2.5), bit.bswap(0x12345687), bit.bnot(5), bit.tohex(-1, -4)}
"""

NUMBERS = """
local n, m, out = tonumber(ARGV[1]), tonumber(ARGV[2]), {}
local function exact(x) return string.format('%.17g', x) end
for _, name in ipairs{'band', 'bor', 'bxor', 'lshift', 'rshift', 'arshift', 'rol', 'ror'} do
  out[#out + 1] = bit[name](m, m % 97)
end
redis.call('set', 'n', n)
return {out, exact(redis.call('get', 'n')), cjson.encode(n),
  cmsgpack.pack(n, m), struct.pack('fdl', n, n, m),
  exact(cmsgpack.unpack(cmsgpack.pack(n))), exact(struct.unpack('f', struct.pack('f', n)))}
"""


@pytest.fixture
def same(server, peer, tmp_path):
    redis = Server(tmp_path, "--save", "", program=[peer("redis-server")]).start()
    theirs, ours = redis.socket(), server.socket()

    def compare(*args):
        assert raw(ours, *args) == raw(theirs, *args), args

    raw(ours, "FUNCTION", "FLUSH")
    compare.pair = (ours, theirs)
    yield compare
    raw(ours, "FUNCTION", "FLUSH")
    redis.close_clients()
    redis.kill()


@pytest.mark.parametrize("version", [2, 3])
def test_scripts_and_functions_convert_values_and_fail_as_in_redis(same, version):
    for connection in same.pair:
        raw(connection, "HELLO", version)
    for script in (ERRORS + VALUES).split("\n"):
        same("EVAL", f"\n{script}", 1, "key", "arg")
    for body in ("return {KEYS, ARGV}", "error('x')", "return redis.call('incr', 'a')", "a=1"):
        same("FUNCTION", "LOAD", "REPLACE", library("f", body))
        same("FCALL", "f", 2, "k1", "k2", "arg")
    same("FUNCTION", "LOAD", "REPLACE", library("f", "", "'allow-stale', 'no-writes'"))
    same("FUNCTION", "LIST", "WITHCODE")
    same("FUNCTION", "STATS")


def test_the_libraries_answer_as_in_redis(same):
    for expression in (JSON + BINARY).strip().replace("\n\n", "\n").split("\n"):
        same("EVAL", f"local result = {expression} return result", 0)


def test_numbers_of_every_size_are_packed_as_in_redis(same):
    chance = random.Random(1)
    for _ in range(300):
        whole = chance.choice([-1, 1]) * (2 ** chance.randrange(50) + chance.randrange(-1, 2))
        number = chance.choice(
            [whole, whole / 8, chance.random() * 10 ** chance.randrange(-50, 50)]
        )
        same("EVAL", NUMBERS, 0, repr(number), whole)


@pytest.mark.compiled
def test_long_strings_that_differ_in_one_place_hash_as_in_redis(same):
    """A table's order shows the hashes of its keys. With lupa's own Lua these would all collide."""
    documents = [b"%04d" % number + b"x" * 1000 for number in range(64)]
    order = """
        local numbers, found = {}, {}
        for number, document in ipairs(ARGV) do numbers[document] = number end
        for _, number in pairs(numbers) do table.insert(found, number) end
        return found"""
    same("EVAL", order, 0, *documents)


def test_bad_requests_are_refused_as_in_redis(same):
    for source in ("#!lua flags=x\n", "#!x\n", "#!lua a=b\n", "#!lua", '#!lua "\n'):
        same("EVAL", source, 0)
        same("SCRIPT", "LOAD", source)
        same("FUNCTION", "LOAD", source)
    for count in (-1, 1, "x"):
        same("EVAL", "return 1", count)
        same("EVALSHA", "0" * 40, count)
    same("EVAL_RO", "redis.call('del', 'a')", 0)
    same("EVAL_RO", "redis.call('publish', 'a', 'b')", 0)
    same("EVAL_RO", "#!lua\nreturn 1", 0)
    for body in ("", "x(", "error('x')", "redis.register_function('a b', redis.log)", "math.x()"):
        same("FUNCTION", "LOAD", f"#!lua name=lib\n{body}")
    for words in ("SCRIPT KILL", "SCRIPT FLUSH x", "FUNCTION DELETE x", "FUNCTION RESTORE x y"):
        same(*words.split())


def test_function_dumps_move_both_ways_between_redis_and_this_server(same):
    for source, target in (same.pair, reversed(same.pair)):
        raw(source, "FUNCTION", "LOAD", "REPLACE", library("f", f"return '{'ab' * 500}'"))
        payload = raw(source, "FUNCTION", "DUMP").partition(b"\r\n")[2][:-2]
        assert raw(target, "FUNCTION", "RESTORE", payload, "FLUSH") == b"+OK\r\n"
        assert raw(target, "FCALL", "f", 0).startswith(b"$1000\r\nabab")
