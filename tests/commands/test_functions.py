import pytest
from redis import ResponseError

from tests.support.lua import library

COUNTER = """#!lua name=counter
local n = 0
redis.register_function('next', function() n = n + 1 return n end)
"""


@pytest.fixture(autouse=True)
def no_libraries(r):
    r.function_flush()
    yield
    r.function_flush()


def test_a_library_has_one_set_of_variables_on_all_workers(server, r):
    r.function_load(COUNTER)
    assert [server.client().fcall("NEXT", 0) for _ in range(8)] == list(range(1, 9))


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("redis.register_function('f', redis.log) late()", "late"),
        ("redis.register_function('other', redis.log)", "Function other already exists"),
        ("redis.register_function{function_name='f', callback=redis.log, flags={'x'}}", "flag"),
        ("redis.call('set', 'k', 1)", "nonexistent global variable 'call'"),
        ("return 1", "No functions registered"),
        ("while true do end", "FUNCTION LOAD timeout"),
    ],
)
def test_a_load_that_fails_leaves_the_old_library(r, code, error):
    r.function_load(library("f", "return 'old'"))
    r.function_load(library("other", "return 'other'"))
    with pytest.raises(ResponseError, match=error):
        r.function_load(f"#!lua name=f\n{code}", replace=True)
    assert [r.fcall("f", 0), r.fcall("other", 0)] == [b"old", b"other"]


def test_restore_takes_all_of_a_dump_or_none(r):
    r.function_load(library("a", "return 1"))
    r.function_load(library("b", "return 1"))
    dump = r.function_dump()
    r.function_flush()
    r.function_load(library("b", "return 2"))
    r.function_load(library("c", "return 2"))
    with pytest.raises(ResponseError, match="Library b already exists"):
        r.function_restore(dump)
    with pytest.raises(ResponseError, match="checksum"):
        r.function_restore(dump[:-1], "FLUSH")
    assert len(r.function_list()) == 2
    r.function_restore(dump, "REPLACE")
    assert [r.fcall(name, 0) for name in "abc"] == [1, 1, 2]
    r.function_restore(dump, "FLUSH")
    with pytest.raises(ResponseError, match="Function not found"):
        r.fcall("c", 0)


def test_only_a_no_writes_function_may_be_called_read_only(r):
    r.function_load(library("plain", "return 1"))
    r.function_load(library("reader", "return redis.call(ARGV[1], 'k')", "'no-writes'"))
    with pytest.raises(ResponseError, match="write flag"):
        r.fcall_ro("plain", 0)
    assert r.fcall_ro("reader", 0, "exists") == 0
    with pytest.raises(ResponseError, match="read-only scripts"):
        r.fcall("reader", 0, "del")


def test_replaced_libraries_give_their_memory_back(r):
    holder = """#!lua name=f
        local s = ('x'):rep(1e6) .. {}
        redis.register_function('f', function() return s end)"""
    for number in range(30):
        r.function_load(holder.format(number), replace=True)
    assert r.info("memory")["used_memory_vm_functions"] < 15_000_000


def test_libraries_and_the_writes_of_scripts_survive_a_kill(start_server):
    server = start_server()
    client = server.client()
    client.function_load(library("gone", "return 1"))
    client.function_load(library("add", "return redis.call('incr', KEYS[1])"))
    client.function_delete("gone")
    client.fcall("add", 1, "n")
    server.kill()
    client = server.start().client()
    assert client.fcall("add", 1, "n") == 2
    assert len(client.function_list()) == 1
