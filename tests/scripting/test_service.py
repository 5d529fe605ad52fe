"""Scripting as jobs use it, on an engine without threads."""

import weakref

import pytest
from redis import ResponseError

from keydbpy.config.settings.scripting import SCRIPT_CACHE_LIMIT
from keydbpy.cron.exclusions import local_date_and_time
from keydbpy.engine import flags as flag
from keydbpy.engine.gates import Cause
from keydbpy.protocol.replies import CommandError, ErrorReply
from keydbpy.scripting.confinement import is_confined_script
from keydbpy.scripting.programs import script_of
from keydbpy.scripting.run import JobContext
from keydbpy.scripting.service import Scripting
from tests.support.cycles import garbage_left_by
from tests.support.manual_engine import ManualEngine


class Scripted(ManualEngine):
    def __init__(self):
        super().__init__()
        self.scripting = Scripting(self.engine)
        self.runner = self.scripting.runner_for(self.dispatcher)

    def run(self, source, **options):
        script = script_of(source.encode())
        reply = self.dispatcher.exclusively(
            lambda call: self.runner.run(self.client, script, [], [], **options)
        )
        return reply.text.decode() if isinstance(reply, ErrorReply) else reply

    def send(self, *args):
        return self.dispatcher.dispatch(self.client, [arg.encode() for arg in args])


@pytest.fixture
def node():
    return Scripted()


def test_a_source_has_one_script_object_whatever_is_flushed(node):
    def compile_(source):
        return node.dispatcher.exclusively(lambda call: node.runner.compile(source))

    script = compile_(b"return 1")
    assert node("SCRIPT FLUSH") == "OK"
    assert compile_(b"return 1") is script is script_of(b"return 1")
    with pytest.raises(CommandError, match="Error compiling script"):
        compile_(b"return (")


def test_only_a_job_sees_redis_job_and_cannot_change_it(node):
    job = JobContext(b"tick", 0, 1_800_000_000_123, 2, b"UTC", local_date_and_time)
    fields = "local j = redis.job return {j.name, j.due, j.attempt}"
    assert node.run(fields, job=job) == [b"tick", 1_800_000_000_123, 2]
    assert "readonly table" in node.run("redis.job.due = 0", job=job)
    assert node.run("return redis.job == nil") == 1


def test_a_timeout_cannot_be_caught_and_keeps_the_writes(node):
    node.engine.hooks.before_command.listen(lambda *_: node.clock.advance(10))
    reply = node.run("while true do pcall(redis.call, 'incr', 'n') end", timeout_ms=50)
    assert reply.startswith("ERR Script timed out after 50 ms")
    assert node("GET n") == b"5"
    assert node.run("return 1", timeout_ms=50) == 1


def test_a_gate_refuses_a_script_only_before_its_first_write(node):
    node.engine.gates.refuse(Cause.OUT_OF_MEMORY, "OOM full", having=flag.DENYOOM)
    for source, outcome, refused in [
        ("return redis.call('get', 'k')", "None", False),
        ("redis.call('set', 'k', 1)", "OOM full", True),
        ("#!lua\nreturn 1", "OOM full", True),
        ("#!lua flags=no-writes\nreturn 1", "1", False),
        ("#!lua flags=allow-oom\nreturn redis.call('incr', 'k')", "1", False),
        ("redis.call('del', 'k') return redis.call('incr', 'k')", "1", False),
        ("redis.pcall('set', 'k', 1) return 1", "1", False),
        ("error('mine')", "ERR", False),
    ]:
        assert str(node.run(source)).startswith(outcome), source
        assert node.runner.refused == refused, source


def test_shebang_flags_decide_which_gates_a_request_meets(node):
    node.engine.gates.refuse(Cause.READ_ONLY, "READONLY replica", having=flag.WRITE)
    assert node.send("EVAL", "#!lua\nreturn 1", "0").text == b"READONLY replica"
    assert node.send("EVAL", "return 1", "0") == 1
    node.engine.gates.refuse(Cause.STALE, "MASTERDOWN stale", unless=flag.STALE)
    assert node.send("EVAL", "return 1", "0").text == b"MASTERDOWN stale"
    stale = "#!lua flags=no-writes,allow-stale\nreturn "
    assert node.send("EVAL", stale + "1", "0") == 1
    assert b"stale replica" in node.send("EVAL", stale + "redis.call('get', 'k')", "0").text


def test_the_journal_gets_effects_and_never_the_script(node):
    node.run("""
        redis.call('sadd', 's', 'm') redis.call('spop', 's')
        redis.set_repl(redis.REPL_NONE) redis.call('set', 'scratch', 1)
        redis.set_repl(redis.REPL_ALL) redis.call('set', 'kept', 1)""")
    assert [effect.upper() for effect in node.effects()] == ["SADD S M", "SREM S M", "SET KEPT 1"]
    assert "share one journal" in node.run("redis.set_repl(redis.REPL_AOF)")


def test_a_blocking_command_does_not_block_a_job(node):
    assert node.run("return redis.call('blpop', 'none', 0) == false") == 1


def test_math_random_starts_with_the_numbers_that_redis_starts_with(node):
    draws = [node.run("return math.random(1000000)") for _ in range(3)]
    assert draws == [396465, 840486, 353337]


def test_the_cache_drops_old_eval_scripts_but_never_loaded_ones(node):
    node.engine.config.set(SCRIPT_CACHE_LIMIT, 2**16)
    padded = [f"return {number} --{'x' * 10_000}" for number in range(20)]
    loaded = node.send("SCRIPT", "LOAD", padded[0]).decode()
    for source in padded[1:]:
        node.send("EVAL", source, "0")
    oldest, newest = (script_of(padded[n].encode()).sha.decode() for n in (1, 19))
    assert node.send("SCRIPT", "EXISTS", loaded, oldest, newest) == [1, 0, 1]
    replies = [node.send("SCRIPT", "LOAD", source) for source in padded]
    assert b"script cache is full" in replies[-1].text
    assert node.scripting.cache.size <= 2**16
    assert node.send("EVAL", padded[-1], "0") == 19


def test_runs_leave_neither_cycles_nor_lua_memory_behind(node):
    sources = ["return {redis.call('incr', 'n')}", "error('x')", "redis.call('no')", "return ("]

    def memory_after(rounds):
        for number in range(rounds):
            for source in sources:
                node.send("EVAL", f"{source} --{number}", "0")
        node("SCRIPT FLUSH")
        return sum(state.memory_used() for state in node.scripting.states.for_scripts)

    before = memory_after(5)
    assert garbage_left_by(lambda: memory_after(300)) == 0
    assert memory_after(0) < before + 20_000


@pytest.mark.parametrize("name", ["server", "keydb"])
def test_the_api_has_valkey_s_and_keydb_s_names_too(node, name):
    # Another key than its own, so it must not be taken for confined.
    script = f"return {name}.call('set', 'other', {name}.SERVER_NAME)"
    assert not is_confined_script(script.encode(), node.engine.catalog)
    node.run(script)
    assert node.send("GET", "other") == b"keydbpy"
    assert "user_script:2" in node.run(f"\nreturn {name}.call('incr', 'other')")
    node.send("FUNCTION", "LOAD", f"#!lua name=l\n{name}.register_function('f', function() end)")
    assert node.send("FCALL", "f", "0") is None


def test_os_has_a_clock_and_nothing_else(node):
    assert node.run("local t = {} for k in pairs(os) do t[#t + 1] = k end return t") == [b"clock"]
    assert node.run("local start = os.clock() while os.clock() == start do end return 1") == 1


def test_a_script_from_a_primary_draws_keydb_s_numbers_at_every_run(node):
    draw = "return {math.random(1000000), math.random(1000000)}"
    assert node.run(draw) != node.run(draw)
    node.client.replaying = True
    # As KeyDB 6.3.4 gives them.
    assert node.run(draw) == node.run(draw) == [170829, 749902]


def test_the_cache_limit_bounds_compiled_scripts_too(node):
    def alive():
        return sum(script() is not None for script in scripts)

    scripts = []
    for number in range(1500):
        if number == 500:
            assert alive() == 500
            node.engine.config.set(SCRIPT_CACHE_LIMIT, 2**16)
        assert node.send("EVAL", f"return {number}", "0") == number
        scripts.append(weakref.ref(script_of(b"return %d" % number)))
    assert alive() < 2 * 2**16 / 400


@pytest.mark.parametrize("as_arguments", [False, True])
def test_a_timeout_ends_a_run_while_it_takes_in_many_strings(node, monkeypatch, as_arguments):
    """Lua takes long over those that are nearly the same, and runs no instruction meanwhile."""
    documents = [b"%08d" % number + b"x" * 1000 for number in range(1000)]
    node.dispatcher.dispatch(node.client, [b"RPUSH", b"documents", *documents])
    monotonic = node.clock.monotonic
    monkeypatch.setattr(node.clock, "monotonic", lambda: node.clock.advance(1) or monotonic())
    source = (
        b"return #ARGV" if as_arguments else b"return #redis.call('lrange', 'documents', 0, -1)"
    )

    def run(timeout_ms):
        arguments = script_of(source), [], documents if as_arguments else [], None, timeout_ms
        return node.dispatcher.exclusively(lambda call: node.runner.run(node.client, *arguments))

    assert b"timed out" in run(3).text
    assert run(1000) == 1000


def test_a_stored_library_loads_under_a_limit_that_was_lowered_since(start_server):
    server = start_server("--server-threads", 1)
    big = "#!lua name=big\nlocal s = 'x' while #s < 2^24 do s = s .. s end\n"
    server.client().function_load(big + "redis.register_function('f', function() return #s end)")
    server.client().save()
    for source in ("yes", "no"):
        server.stop()
        r = server.start("--lua-memory-limit", "8mb", "--appendonly", source).client()
        with pytest.raises(ResponseError, match="lua-memory-limit"):
            r.fcall("f", 0, "an argument")
        r.config_set("lua-memory-limit", "64mb")
        assert r.fcall("f", 0) == 2**24
    assert server.log().count("The libraries exceed lua-memory-limit") == 2
