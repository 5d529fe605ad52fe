import json
import random

import pytest

from keydbpy.datatypes.json import compactor
from keydbpy.datatypes.json.values import parse
from keydbpy.protocol.replies import CommandError
from tests.fuzz.samples import damaged
from tests.support.documents import compact_text, random_value
from tests.support.twins import twin_of

pytestmark = pytest.mark.structure
TWIN = twin_of(compactor)
both = pytest.mark.parametrize("module", [compactor, TWIN], ids=["built", "twin"])


def outcome(module, text, max_depth=6):
    try:
        return module.compact(text, max_depth)
    except CommandError as error:
        return str(error)


@both
@pytest.mark.parametrize(
    "text, expected",
    [
        (b' {\t"a" :\r\n[ 1 , { } , [ ] ] } ', b'{"a":[1,{},[]]}'),
        (b"[2.50,1E+3,-0,-0.0,0.01e310,1e-999,18446744073709551616]", None),
        (rb'"\/\u0041\u00e9\u20AC\ud83d\uDE00"', '"/Aé€😀"'.encode()),
        (rb'"\u0000\u001f\u000a\u0022\u005c\t"', rb'"\u0000\u001F\n\"\\\t"'),
        (b'"\xff\x7f"', None),
    ],
)
def test_space_goes_and_strings_get_one_spelling_and_numbers_keep_theirs(module, text, expected):
    assert module.compact(text, 9)[0] == (expected or text.replace(b"-0,", b"0,"))


@both
def test_what_is_not_json_is_refused(module):
    texts = rb"""[ ] [1 [1,] [,1] [1}] {"a"} {"a":} {"a":1,} {1:1} {"a":1] 1,2 1] [1:2] 01 - 1. .5
        +1 1e 1e+ 1e309 NaN tru nulll 'a' "a "\x" "\u12" "\ud800" "\udc00" "\ud800\u0041" "\ """
    for text in [*texts.split(), b"", b" ", b"1 2", b'"\n"', b"1\0", b'"a\0"']:
        assert "SYNTAXERR" in outcome(module, text), text


@both
def test_depth_is_counted_and_bounded(module):
    assert [module.compact(text, 3)[1] for text in (b"1", b"{}", b'[[],{"a":[]}]')] == [0, 1, 3]
    assert "LIMIT" in outcome(module, b"[" * 100_000)


@pytest.mark.parametrize("count", [1, 12, 13, 500])
def test_a_repeated_name_keeps_its_first_place_and_its_last_value(count):
    members = b",".join(b'"member %d":{"x":0}' % number for number in range(count))
    assert not compactor.compact(b"{%b}" % members, 9)[2]
    text, depth = parse(b'[{"a":[[[]]],%b,"\\u0061":2}]' % members, 9)
    assert (text, depth) == (b'[{"a":2,%b}]' % members, 3)


def test_the_twins_agree_with_python_and_on_damaged_text_with_each_other():
    chance = random.Random(1)
    for _ in range(1000):
        value = random_value(chance)
        text = json.dumps(value, indent=chance.choice([None, 1])).encode()
        assert compactor.compact(text, 9)[0] == compact_text(value)
        text = damaged(text, chance)
        assert outcome(compactor, text) == outcome(TWIN, text), text
