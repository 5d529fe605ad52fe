import random

import pytest

from keydbpy.datatypes.json import scanner
from tests.support.documents import compact_text, random_value
from tests.support.twins import twin_of

pytestmark = [
    pytest.mark.structure,
    pytest.mark.parametrize("module", [scanner, twin_of(scanner)], ids=["built", "twin"]),
]


def check(module, text, start, value):
    """Returns the spans of the containers in the value."""
    end = module.end_of(text, start)
    assert text[start:end] == compact_text(value)
    is_object, is_array = isinstance(value, dict), isinstance(value, list)
    items = list(value.values()) if is_object else value if is_array else []
    spans = module.children(text, start)
    assert [text[first:last] for first, last in spans] == list(map(compact_text, items))
    assert module.count(text, start) == len(items)
    starts = [first for first, _ in spans]
    by_name = dict(zip(value, starts, strict=True)) if is_object else {}
    for name in {*by_name, "a", "", "absent" * 9}:
        assert module.member(text, start, compact_text(name)) == by_name.get(name, -1)
    indexes = range(-len(items) - 1, len(items) + 1)
    expected = [-1, *starts, *starts, -1] if is_array else [-1] * len(indexes)
    assert [module.element(text, start, index) for index in indexes] == expected
    containers = [(start, end)] if is_object or is_array else []
    for first, item in zip(starts, items, strict=True):
        containers += check(module, text, first, item)
    assert module.containers(text, start) == containers
    return containers


def test_every_value_is_found_where_it_is(module):
    chance = random.Random(1)
    for value in [list(range(150)), *(random_value(chance) for _ in range(200))]:
        check(module, compact_text(value), 0, value)


def test_backslashes_and_quotes_may_fall_anywhere_in_a_block(module):
    for padding in range(55, 70):
        for tail in ("\\", '"', '\\"', "\\\\", '\\\\"],'):
            value = ["x" * padding + tail, [tail], 1]
            check(module, compact_text(value), 0, value)


def test_only_a_plain_path_that_finds_its_value_is_located(module):
    text = '{"a":[0,{"é-_9":7}],"*":1}'.encode()
    for path in ("$.a[1].é-_9", ".a[1].é-_9", "a[01].é-_9"):
        assert module.locate(text, path.encode()) == text.index(b"7")
    assert [module.locate(text, path) for path in (b"$", b".", b"")] == [0, 0, 0]
    others = b"$a $. .. $.* $..a a. a[ a[] a[2] a[-1] a[1]x a[0000000001] b a.b a\0 $['a']"
    assert {module.locate(text, path) for path in others.split()} == {-1}


def test_a_splice_replaces_a_span(module):
    assert module.spliced(b"[1,22,3]", 3, 5, b"null") == b"[1,null,3]"
