import pytest

from keydbpy.config.settings.json import JSON_DIALECT
from tests.support.manual_engine import ManualEngine

DIALECTS = ("valkey", "redis")
MIXED = '{"a":[1,2,3],"b":{"a":[4,5]},"s":"x","t":true,"u":false,"f":1.5}'
LATER = 2_000_000_000_000


def holding(dialect, text):
    run = ManualEngine()
    run.engine.config.set(JSON_DIALECT, dialect)
    run(f"JSON.SET k $ {text}")
    run.effects()
    return run


@pytest.mark.parametrize(
    "text, line, valkey, redis",
    [
        (MIXED, "ARRAPPEND k ..a 0", 4, 3),
        (MIXED, "ARRPOP k ..a", b"3", b"5"),
        (MIXED, "ARRTRIM k $..a -1 -1", [0, 0], [1, 1]),
        (MIXED, "ARRTRIM k .a 0 -9", 0, 1),
        (MIXED, "ARRTRIM k .a 3 9", 0, 0),
        (MIXED, "ARRINDEX k .a 1 -2", 0, -1),
        (MIXED, "ARRINDEX k .a 3 0 -1", 2, -1),
        (MIXED, "ARRINDEX k .a 3 9", -1, 2),
        ("[]", "ARRINDEX k . 3 9", -1, -1),
        ("[[3.0],[3]]", "ARRINDEX k . [3]", 0, 1),
        (MIXED, "TOGGLE k .*", b"false", b"true"),
        (MIXED, "CLEAR k $.*", 5, 3),
        ('{"a":{"a":1},"b":1}', "DEL k $..a", 2, 1),
        (MIXED, "DEL k $.a[9]", "OUTOFBOUNDARIES", 0),
        (MIXED, "SET k $.x.y 1", "NONEXISTENT", None),
        (MIXED, "SET k $.s {", "SYNTAXERR", "SYNTAXERR"),
        (MIXED, "OBJLEN k .x", "NONEXISTENT", None),
        *[
            (MIXED, f"{name} absent {path}", None, redis)
            for name in ("STRLEN", "ARRLEN", "OBJLEN", "OBJKEYS")
            for path, redis in (("$", "NONEXISTENT"), (".", None))
        ],
    ],
)
def test_replies(text, line, valkey, redis):
    replies = [holding(dialect, text)(f"JSON.{line}") for dialect in DIALECTS]
    assert [each.split()[0] if isinstance(each, str) else each for each in replies] == [
        valkey,
        redis,
    ]


def test_resp3_has_other_shapes_only_for_redis():
    valkey, redis = (holding(dialect, '{"a":1.5,"b":"x"}') for dialect in DIALECTS)
    assert redis("JSON.RESP k")[1:] == [b"a", b"1.5", b"b", b"x"]
    valkey.client.protocol = redis.client.protocol = 3
    assert redis("JSON.RESP k")[1:] == [b"a", 1.5, b"b", b"x"]
    for line, plain, shaped in (
        ("JSON.NUMINCRBY k .a 1", b"2.5", [2.5]),
        ("JSON.NUMMULTBY k $.* 2", b"[5,null]", [5, None]),
        ("JSON.TYPE absent", None, [None]),
    ):
        assert (valkey(line), redis(line)) == (plain, shaped)


def test_redis_keeps_a_deadline_and_deletes_an_emptied_key():
    for dialect, deadline, count in (("valkey", -1, 1), ("redis", LATER, 0)):
        run = holding(dialect, "{}")
        run(f"PEXPIREAT k {LATER}")
        run("JSON.SET k $ [1]")
        assert run("PEXPIRETIME k") == deadline
        assert (run("JSON.DEL k $[0]"), run("EXISTS k")) == (1, count)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("has_deadline", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        "SET k $ [1]",
        "MSET k $.s 1 k . {} k $.s 2",
        "DEL k $.*",
        "DEL k $..a",
        "CLEAR k $.*",
        "CLEAR k $.f",
        "CLEAR k $..a",
        "ARRTRIM k $.a -2 -1",
        "ARRTRIM k $.a 0 -9",
        "ARRTRIM k $..a -2 9",
        "ARRTRIM k $..a 1 -1",
        "ARRTRIM k $.s -1 -1",
    ],
)
def test_a_write_replays_alike_under_either_dialect(dialect, has_deadline, line):
    run = holding(dialect, MIXED)
    if has_deadline:
        run(f"PEXPIREAT k {LATER}")
    run(f"JSON.{line}")
    effects = run.effects()
    for other in DIALECTS:
        replay = holding(other, MIXED)
        replay.client.replaying = True
        for effect in effects:
            replay(effect)
        for question in ("JSON.GET k", "PEXPIRETIME k"):
            assert replay(question) == run(question)


def test_trimming_one_array_journals_its_indexes_and_not_the_document():
    run = holding("redis", MIXED)
    run("JSON.ARRTRIM k $.a -2 -1")
    assert run.effects() == ["JSON.ARRTRIM k $.a 1 2"]
