import pytest
from redis import ResponseError

from tests.support.lua import library, raw

WAYS_OUT = "python io debug package require dofile loadfile load getfenv setfenv newproxy print"
SHARED_TABLES = "_G redis string table math coroutine cjson bit getmetatable('')"
# Shows every function and userdata that a script can reach, by its path.
REACHABLE = """
local seen, found = {}, {}
local function visit(value, path)
  if type(value) == 'userdata' or type(value) == 'function' then found[#found + 1] = path end
  if type(value) == 'table' and not seen[value] then
    seen[value] = true
    for key, item in pairs(value) do visit(item, path .. '.' .. tostring(key)) end
    visit(getmetatable(value), path .. ':meta')
  end
end
local _ = cjson, cmsgpack, struct, bit
visit(_G, '')
return found
"""


@pytest.fixture
def small(r):
    r.config_set("lua-memory-limit", "8mb")
    yield r
    r.config_set("lua-memory-limit", "512mb")


@pytest.mark.parametrize(
    "name",
    WAYS_OUT.split(),
)
def test_nothing_that_leads_out_is_offered(r, name):
    with pytest.raises(ResponseError, match=f"nonexistent global variable '{name}'"):
        r.eval(f"return {name}", 0)
    assert r.eval(f"return {{pcall(loadstring('return {name}'))}}", 0)[0] is None


def test_no_python_object_can_be_reached(r):
    paths = r.eval(REACHABLE, 0)
    assert b".cjson.null" in paths
    kinds = (
        "local t = {} for i, p in ipairs(ARGV) do t[i] = type(loadstring('return _G' .. p)()) end"
    )
    others = [path for path in paths if path != b".cjson.null"]
    assert set(r.eval(f"{kinds} return t", 0, *others)) == {b"function"}
    assert r.eval("return {getmetatable(cjson.null), 1}", 0) == [None, 1]


def test_bytecode_is_refused(r):
    bytecode = r.eval("return string.dump(function() return 1 end)", 0)
    for source in (bytecode, b"\xef\xbb\xbf" + bytecode):
        with pytest.raises(ResponseError, match="bytecode"):
            r.eval(source, 0)
    assert r.eval("return select(2, loadstring(ARGV[1]))", 0, bytecode).endswith(b"not allowed")


@pytest.mark.parametrize(
    "change",
    [
        "T.x = 1",
        "rawset(T, 'x', 1)",
        "table.insert(T, 1)",
        "table.insert(T, 1, 1)",
        "setmetatable(T, {})",
        "getmetatable(T).__index = {}",
        "select(2, pairs(T)).x = 1",
    ],
)
def test_shared_tables_cannot_be_changed(r, change):
    for table in SHARED_TABLES.split():
        with pytest.raises(ResponseError, match="readonly table"):
            r.eval(f"local T = {table}; {change}", 0)


def test_a_script_leaves_no_setting_behind_for_the_next(r):
    r.eval("cjson.encode_number_precision(1) redis.setresp(3) redis.call('select', 5)", 0)
    r.set("k", "in 0")
    script = "return {cjson.encode(1.25), redis.call('get', 'k'), redis.call('get', 'no') == false}"
    assert r.eval(script, 0) == [b"1.25", b"in 0", 1]
    r.eval("collectgarbage('setpause', 10000) KEYS.left = 1", 0)
    assert r.eval("return {collectgarbage('setpause', 200), KEYS.left}", 0) == [200]


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("unpack({1}, -2^31, 2^31 - 1)", "too many results"),
        ("unpack({1}, 0, 2^31 - 1)", "too many results"),
        ("unpack({1}, 0, 2^32 + 2^31 - 1)", "too many results"),
        ("table.insert({}, -2^31, 1)", "out of bounds"),
        ("string.find(('a'):rep(30000), ('a?'):rep(30000))", "stack overflow"),
        ("local function f() string.gsub('a', 'a', f) end f()", "stack overflow"),
        ("local function f() coroutine.wrap(f)() end f()", "stack overflow"),
        ("assert(loadstring('return ' .. ('('):rep(1000)))", "too many syntax levels"),
        ("cmsgpack.unpack(('\\145'):rep(100000))", "nested"),
        ("error({})", "unknown error"),
        ("error(setmetatable({}, {__index=error, __tostring=error}))", "unknown error"),
        ("coroutine.yield()", "yield"),
    ],
)
def test_what_could_crash_the_process_is_an_error(r, script, error):
    with pytest.raises(ResponseError, match=error):
        r.eval(script, 0)
    assert r.eval("return 1", 0) == 1


def test_a_function_with_many_parameters_and_varargs_stays_inside_its_stack(r):
    function = f"function({', '.join(f'a{n}' for n in range(190))}, --[[ ) ]] ...) return ... end"
    at_every_depth = """
        local function down(n) if n == 0 then f() else down(n - 1) end end
        for depth = 1, 300 do coroutine.wrap(down)(depth) end
        collectgarbage() return 1"""
    assert r.eval(f"local f = {function} {at_every_depth}", 0) == 1
    loaded = "local f = loadstring('return ' .. ARGV[1])()"
    assert r.eval(f"{loaded} {at_every_depth}", 0, function) == 1


def test_such_a_function_keeps_its_meaning_and_its_lines(r):
    script = """local t, select = {}, nil
        function t:f(a, b,
                     c, ...)
          local function inner(...) return #{...} end
          if a then for _ = 1, 1 do return {a, c, inner(...), '...', ...} end end
          error('line')
        end
        return t:f(unpack(ARGV))"""
    assert r.eval(script, 0, *"abcde") == [b"a", b"c", 2, b"...", b"d", b"e"]
    with pytest.raises(ResponseError, match="user_script:6: line"):
        r.eval(script, 0)


@pytest.mark.parametrize(
    "script",
    [
        "return ('x'):rep(2^30)",
        "local t = {} while true do t[#t + 1] = {} end",
        "local t = {} for i = 1, 1e9 do t[i] = redis.call('echo', ('x'):rep(1000) .. i) end",
        "local t = {} for i = 1, 1e9 do t[i] = redis.call('mget', 'a', 'b') end",
        "local t = {} for i = 1, 1e9 do t[i] = redis.sha1hex(i) end",
        "local t = {} for _ = 1, 100 do t = {t, t} end return t",
        "local t, s = {}, ('x'):rep(1e6) for i = 1, 1000 do t[i] = s end return t",
        "local t, s = {}, ('x'):rep(1e6) for i = 1, 1000 do t[i] = s end redis.call(unpack(t))",
    ],
)
def test_memory_is_bounded_and_comes_back(small, script):
    with pytest.raises(ResponseError, match="lua-memory-limit"):
        small.eval(script, 0)
    assert small.eval("return #('x'):rep(1e6)", 0) == 1_000_000


def test_values_cross_safely_when_the_state_is_full(small):
    small.set("big", b"x" * 3_000_000)
    script = """
        local kept = {}
        pcall(function() for i = 1, 1e9 do kept[i] = ('y'):rep(5000) .. i end end)
        for _ = 1, 20 do pcall(redis.call, 'get', 'big') pcall(redis.call, 'time') end
        return #kept > 100"""
    with pytest.raises(ResponseError, match="lua-memory-limit"):
        small.eval("return #(ARGV[1] .. 'x')", 0, b"x" * 20_000_000)
    assert small.eval(script, 0) == 1
    assert small.eval("return #redis.call('get', 'big')", 0) == 3_000_000


def test_a_full_state_of_libraries_refuses_more_and_recovers(small):
    hoard = "#!lua name=hoard\nlocal t = {} for i = 1, 1e9 do t[i] = ('x'):rep(9000) .. i end"
    with pytest.raises(ResponseError, match="lua-memory-limit"):
        small.function_load(hoard)
    small.function_load(library("after", "return 1"), replace=True)
    assert small.fcall("after", 0) == 1
    small.function_flush()


def test_a_library_that_nearly_fills_its_state_can_be_called_with_large_arguments(small):
    small.function_load("""#!lua name=heavy
        local kept = {}
        for i = 1, 780 do kept[i] = ('x'):rep(10000) .. i end
        redis.register_function('heavy', function(_, args) return #kept + #args[1] end)""")
    with pytest.raises(ResponseError, match="lua-memory-limit"):
        small.fcall("heavy", 0, b"a" * 500_000, b"b" * 20_000)
    assert small.fcall("heavy", 0, "a") == 781
    small.function_flush()


def test_a_reply_is_cut_at_a_depth_of_200(server):
    reply = raw(server.socket(), "EVAL", "local t = {} t[1] = t return t", 0)
    assert reply == b"*1\r\n" * 200 + b"-ERR reached lua stack limit\r\n"


def test_a_script_cannot_forge_a_log_line(server, r):
    r.eval("redis.log(redis.LOG_WARNING, 'café', 1, 'a\\nforged\\27\\255')", 0)
    assert "Script: café 1 a\\nforged\\x1b\\udcff\n" in server.log()


def test_a_confined_function_loads_after_a_script_that_chose_resp3(r):
    r.function_load(library("plain", "return 1"))
    r.eval("redis.setresp(3) return 1", 0)
    assert r.fcall("plain", 0) == 1
