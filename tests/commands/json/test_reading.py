import pytest

from keydbpy.commands.json import access

TEXT = '{"a":[1,2.50,{"x":1,"y":[]},1e21],"s":"é\\n","t":true,"n":null}'


@pytest.fixture
def ask(r, wire):
    r.execute_command("JSON.SET", "k", "$", TEXT)
    r.set("string", 1)
    return wire()


@pytest.mark.parametrize(
    "line, reply",
    [
        ("GET k .a[1]", "2.50"),
        ("GET k $.a[1]", "[2.50]"),
        ("GET k a[*]", "1"),
        ("GET k $.z", "[]"),
        ("GET k t NOESCAPE n", '{"t":true,"n":null}'),
        ("GET k t $.z", '{"t":[true],"$.z":[]}'),
        ("GET k indent > $.a[2] NEWLINE / SPACE _", '[/>{/>>"x":_1,/>>"y":_[]/>}/]'),
        ("GET absent", None),
        ("MGET k absent k .t", ["true", None, "true"]),
        ("MGET k .z", [None]),
        ("TYPE k $.*", ["+array", "+string", "+boolean", "+null"]),
        ("TYPE k $.a[:3]", ["+integer", "+number", "+object"]),
        ("TYPE k .z", None),
        ("RESP k .a", ["+[", ":1", "2.5", ["+{", ["x", ":1"], ["y", ["+["]]], "1e21"]),
        ("RESP k $['t','n']", ["+true", None]),
        ("STRLEN k $.*", [None, ":3", None, None]),
        ("ARRLEN k ..*", ":4"),
        ("ARRLEN absent", None),
        ("OBJLEN k", ":4"),
        ("OBJKEYS k $.a[1:3]", [[], ["x", "y"]]),
        ("OBJKEYS k a[*]", ["x", "y"]),
        ("ARRINDEX k $.* 2.5", [":1", None, None, None]),
        ('ARRINDEX k a {"y":[],"x":1.0} 1 -1', ":2"),
        ("ARRINDEX k a 2.5 0 1", ":-1"),
        ("ARRINDEX k a true", ":-1"),
        ("DEBUG FIELDS k $.*", [":6", ":1", ":1", ":1"]),
        ("DEBUG DEPTH k", ":3"),
        ("DEBUG MEMORY k .t", ":68"),
        ("DEBUG MAX-DEPTH-KEY", [":3", "+k"]),
        ("DEBUG MAX-SIZE-KEY", [f":{64 + len(TEXT.encode())}", "+k"]),
    ],
)
def test_a_read_gives_the_same_in_both_protocols(ask, wire, line, reply):
    assert ask(f"JSON.{line}") == wire(3)(f"JSON.{line}") == reply


@pytest.mark.parametrize(
    "line, code",
    [
        ("GET k .z", "NONEXISTENT"),
        ("GET k t z", "NONEXISTENT"),
        ("GET k INDENT", "SYNTAXERR"),
        ("GET string", "WRONGTYPE"),
        ("MGET k string $", "WRONGTYPE"),
        ("STRLEN k .a", "WRONGTYPE"),
        ("OBJKEYS k .a", "WRONGTYPE"),
        ("OBJLEN k $ more", "ERR"),
        ("ARRINDEX absent $ 1", "NONEXISTENT"),
    ],
)
def test_a_read_that_makes_no_sense_is_refused(ask, line, code):
    assert ask(f"JSON.{line}").startswith(f"-{code} ")


def test_the_deepest_document_that_a_setting_allows_works_everywhere(ask, r, configure):
    configure("json.max-path-limit", 200)
    assert ask("CONFIG SET json.max-path-limit 201").startswith("-ERR")
    deep = '{"a":' * 199 + '{"a":1,"a":2}' + "}" * 199
    for line in (f"SET k $ {deep}", f"MERGE k $ {deep}"):
        assert ask(f"JSON.{line}") == "+OK"
    assert ask("JSON.RESP k")[0] == "+{"
    assert ask("JSON.SET", "j", "$", f"[{deep[5:-1]}]") == "+OK"
    assert ask("JSON.ARRINDEX", "j", ".", deep[5:-1]) == ":0"
    assert ask("JSON.SET", "k", "$..a", deep).startswith("-LIMIT")
    assert r.restore("copy", 0, r.dump("k"))


@pytest.mark.parametrize(
    "line", ["GET k $[0,0]", "GET k $ $", "MGET k k .", "RESP k $..*", "ARRPOP k $..*"]
)
def test_a_reply_that_repeats_a_document_is_bounded(run, monkeypatch, line):
    run(f"JSON.SET k $ [[[{'1' * 600}]]]")
    monkeypatch.setattr(access, "MAX_TEXT", 1000)
    assert run(f"JSON.{line}").startswith("LIMIT")
