import pytest

from keydbpy.config.settings.json import JSON_MAX_DOCUMENT_SIZE, JSON_MAX_PATH_LIMIT
from keydbpy.datatypes.json import edits
from keydbpy.datatypes.json.document import OVERHEAD
from shards import heap
from tests.support.manual_engine import ManualEngine

PAIR = '{"a":1,"b":[1,2,3]}'


@pytest.mark.parametrize(
    "before, line, reply, after",
    [
        (PAIR, "SET k $.a [2.50]", "OK", '{"a":[2.50],"b":[1,2,3]}'),
        (PAIR, "SET k b[-1] 0 XX", "OK", '{"a":1,"b":[1,2,0]}'),
        ('[{},{"a":1},{"b":1},2]', "SET k $[*].a 0", "OK", '[{"a":0},{"a":0},{"b":1,"a":0},2]'),
        ('{"x":{}}', "SET k $.x['\"'] 0 nx", "OK", '{"x":{"\\"":0}}'),
        ('{"a":1,"b":{}}', "SET k $..a 0", "OK", '{"a":0,"b":{}}'),
        ('{"a":[{"a":1}]}', 'SET k $..a [{"a":2},3]', "OK", '{"a":[{"a":[{"a":2},3]},3]}'),
        ('{"a":{"a":1}}', "SET k $..a 0", "OK", '{"a":0}'),
        ('{"a/b":1}', "SET k $.a~1b 2", "OK", '{"a/b":2}'),
        ("{}", "SET k $.a~1b 2", "OK", '{"a~1b":2}'),
        (PAIR, 'MERGE k $ {"a":null,"c":{"d":null,"e":1}}', "OK", '{"b":[1,2,3],"c":{"e":1}}'),
        (PAIR, 'MERGE k $.* {"x":1}', "OK", '{"a":{"x":1},"b":{"x":1}}'),
        ("{}", "MERGE k $.a [null]", "OK", '{"a":[null]}'),
        (PAIR, "DEL k $.a", 1, '{"b":[1,2,3]}'),
        (PAIR, "FORGET k $.b[1,2,2]", 2, '{"a":1,"b":[1]}'),
        (PAIR, "DEL k $.b[0,2]", 2, '{"a":1,"b":[2]}'),
        (PAIR, "DEL k $..*", 5, "{}"),
        ('{"a":1,"\\\\\\",\\"":2}', "DEL k $[?(@.a)].*", 2, "{}"),
        ('[[1],{"a":1},"x",true,7,1.5,0,null]', "CLEAR k $.*", 6, '[[],{},"",false,0,0.0,0,null]'),
        ("[[1]]", "CLEAR k $..*", 1, "[[]]"),
        ('[1,"x",1.5]', "NUMINCRBY k $.* 2", b"[3,null,3.5]", '[3,"x",3.5]'),
        ("[1,2]", "NUMINCRBY k .* 0.1", b"2.1000000000000001", None),
        ("9223372036854775806", "NUMINCRBY k . 1", b"9223372036854775807", None),
        ("9223372036854775807", "NUMINCRBY k . 1", b"9.2233720368547758e+18", None),
        ("[2.50,-1e30]", "NUMMULTBY k $.* 2", b"[5,-2e+30]", "[5,-2e+30]"),
        ("-0.0", "NUMINCRBY k $ -0.0", b"[0]", "0"),
        ("[true,1,false]", "TOGGLE k $[0,0,1,2]", [0, None, 1], "[false,1,true]"),
        ("true", "TOGGLE k", b"false", "false"),
        ('["\\n",1]', 'STRAPPEND k $.* "\\u00e9"', [3, None], '["\\né",1]'),
        ('["a","bb"]', 'STRAPPEND k .* "c"', 3, '["ac","bbc"]'),
        ("[[],[1],2]", "ARRAPPEND k $..* 7 8", [2, 3, None, None], "[[7,8],[1,7,8],2]"),
        ("[[],[1,2]]", "ARRINSERT k $.* -1 7", [1, 3], "[[7],[1,7,2]]"),
        ("[1]", "ARRINSERT k . 1 7 8", 3, "[1,7,8]"),
        ("[[1,2],[],3]", "ARRPOP k $.*", [b"2", None, None], "[[1],[],3]"),
        ("[1,2]", "ARRPOP k . -9", b"1", "[2]"),
        ("[[[1]]]", "ARRPOP k $..* 9", [b"[1]", b"1", None], "[[]]"),
        ("[[0,1,2,3],[0],1]", "ARRTRIM k $.* 1 2", [2, 0, None], "[[1,2],[],1]"),
        ("[0,1]", "ARRTRIM k . -5 9", 2, "[0,1]"),
        ("[0,1]", "ARRTRIM k . 0 -1", 0, "[]"),
    ],
)
def test_a_write_replies_and_is_journaled_and_announced(run, before, line, reply, after):
    run(f"JSON.SET k $ {before}")
    run("EXPIRE k 100")
    run.effects(), run.events()
    assert run(f"JSON.{line}") == reply
    assert after is None or run("JSON.GET k").decode() == after
    replay = ManualEngine()
    for effect in (f"JSON.SET k $ {before}", *run.effects()):
        replay(effect)
    assert replay("JSON.GET k") == run("JSON.GET k")
    assert run.events() == [f"json.{line.split()[0].lower().replace('forget', 'del')} k"]
    assert run("TTL k") == 100


@pytest.mark.parametrize(
    "line, reply",
    [
        ("SET k $ 1 NX", None),
        ("SET k $.a 1 NX", None),
        ("SET k $.c 1 XX", None),
        ("SET new $ 1 XX", None),
        ("MERGE k $..c 1", None),
        ("DEL k .c.d", 0),
        ("DEL new", 0),
        ("SET k $ 1 YY", "SYNTAXERR"),
        ("SET k $ 1 NX XX", "ERR"),
        ("SET k $.a {", "SYNTAXERR"),
        ("SET new $.a 1", "SYNTAXERR"),
        ("MERGE new $.a 1", "SYNTAXERR"),
        ("SET k $.c.d 1", "NONEXISTENT"),
        ("SET k $.a.d 1", "ERROR"),
        ("SET k $.b[9] 1", "OUTOFBOUNDARIES"),
        ("SET string $ 1", "WRONGTYPE"),
        ("MSET k $.a 2 new $ 1 k $.a {", "SYNTAXERR"),
        ("MSET k $.a 2 string $ 1", "WRONGTYPE"),
        ("MSET k $.a 2 k", "ERR"),
        ("NUMINCRBY k $.a [1]", "WRONGTYPE"),
        ("NUMINCRBY k .b 1", "WRONGTYPE"),
        ("NUMINCRBY k .c 1", "NONEXISTENT"),
        ("NUMINCRBY new $ 1", "NONEXISTENT"),
        ("NUMMULTBY k $..* 1e308", "OVERFLOW"),
        ("NUMINCRBY k $.a 9e308", "OVERFLOW"),
        ("TOGGLE k .a", "WRONGTYPE"),
        ("STRAPPEND k $.a 1", "WRONGTYPE"),
        ("ARRAPPEND k $.b 1 {", "SYNTAXERR"),
        ("ARRINSERT k $..* 2 1", "OUTOFBOUNDARIES"),
        ("ARRPOP k $.b x", "WRONGTYPE"),
    ],
)
def test_a_write_that_is_refused_changes_nothing(run, line, reply):
    run('JSON.SET k $ {"a":1,"b":[1,2,[]]}')
    run("SET string 1")
    run.effects(), run.events()
    answer = run(f"JSON.{line}")
    assert (answer.split()[0] if isinstance(answer, str) else answer) == reply
    assert (run("JSON.GET k"), run("DBSIZE")) == (b'{"a":1,"b":[1,2,[]]}', 2)
    assert run.effects() == run.events() == []


def test_setting_the_root_ends_the_deadline_and_deleting_it_deletes_the_key(run):
    run("JSON.MERGE k $ 1")
    run("EXPIRE k 100")
    run("JSON.SET k . 2")
    assert (run("TTL k"), run("JSON.DEL k $"), run("EXISTS k")) == (-1, 1, 0)


def test_mset_leaves_out_what_its_own_earlier_write_has_spoiled(run):
    run(f"JSON.SET k $ {PAIR}")
    run.effects()
    assert run("JSON.MSET k $.b 5 k $.b[0] 6 j $ 7 k $.a 8") == "OK"
    assert run("JSON.MGET k j .") == [b'{"a":8,"b":5}', b"7"]
    assert run.effects() == ["JSON.SET k $.b 5", "JSON.SET j $ 7", "JSON.SET k $.a 8"]


def test_mset_changes_nothing_if_its_writes_pass_a_limit_only_together(run):
    run("JSON.SET k $ [1,2]")
    run.engine.config.set(JSON_MAX_DOCUMENT_SIZE, OVERHEAD + 6)
    assert run("JSON.MSET k $[0] 11 k $[1] 22").startswith("LIMIT")
    assert run("JSON.GET k") == b"[1,2]"


@pytest.mark.parametrize(
    "line",
    ["SET k $ [[[[]]]]", "SET k a[0] [[]]", "SET k ..a [[[]]]", "ARRAPPEND k a [[]]"],
)
def test_no_write_nests_deeper_than_the_setting_unless_it_is_replayed(run, line):
    run.engine.config.set(JSON_MAX_PATH_LIMIT, 3)
    assert run('JSON.SET k $ {"a":[[]]}') == run("JSON.SET k $.a[0] [1]") == "OK"
    assert run(f"JSON.{line}").startswith("LIMIT")
    run.client.replaying = True
    assert run(f"JSON.{line}") in ("OK", 2)


@pytest.mark.parametrize(
    "line", ['SET k $.* "xx"', "MERGE k $[0] 1234", 'STRAPPEND k $.* "x"', "ARRAPPEND k $ 1"]
)
def test_a_document_may_not_grow_past_the_setting_but_may_shrink(run, line):
    run('JSON.SET k $ ["x","y"]')
    run.engine.config.set(JSON_MAX_DOCUMENT_SIZE, OVERHEAD + 5)
    assert run(f"JSON.{line}").startswith("LIMIT")
    assert run("JSON.SET k $[0] 1") == "OK"


@pytest.mark.parametrize("line", ["SET k $.*", "SET k $.*.a", "MERGE k $.*", "ARRAPPEND k $.*"])
def test_a_value_for_many_places_is_refused_before_the_text_is_built(run, monkeypatch, line):
    monkeypatch.setattr(edits, "MAX_TEXT", 1000)
    run(f"JSON.SET k $ [{'{},[],' * 20}1]")
    assert run(f"JSON.{line} {'1' * 100}").startswith("LIMIT")


@pytest.mark.compiled
@pytest.mark.structure
def test_a_write_that_finds_no_memory_journals_only_the_steps_that_it_made(run):
    run("JSON.SET k $ [1]")
    run("JSON.SET j $ [1]")
    run.effects()
    heap.fail_after(0)
    try:
        assert run(f"JSON.MSET k $[0] 2 j $[0] {'3' * 99}").startswith("OOM")
    finally:
        heap.fail_after(-1)
    assert (run("JSON.MGET k j ."), run.effects()) == ([b"[2]", b"[1]"], ["JSON.SET k $[0] 2"])
