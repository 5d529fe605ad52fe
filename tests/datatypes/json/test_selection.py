import pytest

from keydbpy.datatypes.json.selection import to_change, to_read
from keydbpy.protocol.replies import CommandError
from tests.support.cycles import garbage_left_by

SHOP = (
    b'{"limit":9,"a b":1,"q\\"\'":2,"n":[0,1,2,3,4],"owner":{"age":40,"id":"x"},"items":['
    b'{"id":"a","price":8.50,"tags":["x","y"],"new":true},'
    b'{"id":"b","price":12,"tags":[],"new":false,"box":{"id":null}},'
    b'{"id":"c\\n","price":9.0}]}'
)


def found(path, text=SHOP, select=to_read):
    try:
        return b" ".join(text[start:end] for start, end in select(text, path.encode())).decode()
    except CommandError as error:
        return str(error)


@pytest.mark.parametrize(
    "path, expected",
    [
        ("owner.age", "40"),
        ("$.[ 'owner' ][\"age\"]", "40"),
        (r"""$["a b",'q"\'',"absent","\u0061 b"]""", "1 2 1"),
        ("$.owner.*", '40 "x"'),
        ("$.items[*].tags[*]", '"x" "y"'),
        ("$.n[-1]", "4"),
        ("$.n[3, 0, 9, -5]", "3 0 0"),
        ("$.n[1:3]", "1 2"),
        ("$.n[-2:]", "3 4"),
        ("$.n[::2]", "0 2 4"),
        ("$.n[9:1:-1]", "4 3 2"),
        ("$..id", '"x" "a" "b" null "c\\n"'),
        ("$..*..box.id", "null"),
        ("$.n[?(@>2)]", "3 4"),
        ("$.n[?(2>@)]", "0 1"),
        ("$.n[?(@==4 || @<2 || @==0)]", "4 0 1"),
        ("$.n[?((@<1 || @>2) && @!=4)]", "0 3"),
        ("$.items[?(@.price<=$.limit)].id", '"a" "c\\n"'),
        ("$.items[?(@.price==8.5)].price", "8.50"),
        ("$.items[*][?(@.new)].id", '"a" "b"'),
        ("$.items.*[?(@.new==true)].id", '"a"'),
        ("$.items[?(@['id']>'c')].price", "9.0"),
        ("$.items[?(@.id!=1)]", ""),
        ("$.items[?(@.box.id==null)].id", '"b"'),
        ("$.items[?(@.box.id<=null)].id", ""),
        ('$.items[?(@.tags[-1]=="y")].id', '"a"'),
        ('$.items[?(@.tags[?(@=="x")])].id', '"a"'),
        ("$.owner[?(@.age>1)].id", '"x"'),
        ("$.limit[?(@>1)]", "9"),
        ("$.absent[oops", ""),
    ],
)
def test_a_path_finds_its_values_in_order(path, expected):
    assert found(path) == expected


@pytest.mark.parametrize(
    "path, code",
    [("n[5]", "OUTOFBOUNDARIES"), ("owner[0]", "WRONGTYPE"), ("owner[:1]", "WRONGTYPE")],
)
def test_a_dead_end_is_an_error_but_to_a_jsonpath_that_reads_or_has_branched(path, code):
    assert found(f".{path}").startswith(code)
    assert found(f"$.{path}", select=to_change).startswith(code)
    assert found(f"$.{path}") == found(f"$..{path}", select=to_change) == ""


def test_a_malformed_path_is_refused():
    paths = "$. $.n[ $.n[] $.n[x] $.n[1,] $.n[1 $.n[::0] $['n $.n[?(@>)] $.n[?(@>1] $.n[?(@>nil)]"
    for path in [*paths.split(), "$.n[?(@>$.n)]", "$.n[?(1>2)]", "$.n[?(@[*]>2)]", "$.=", "...n"]:
        assert found(path).startswith("SYNTAXERR"), path


@pytest.mark.parametrize(
    "path",
    [
        "$." + "a" * 128 * 1024,
        "$" + "..*" * 21,
        "$[?(" + "(" * 64 + "@>1" + ")" * 65 + "]",
        "$[?(" + "@.a[?(" * 64,
        "$" + "[0,0,0,0,0,0,0,0]" * 20,
        "$..[?(" + "||".join(["@==1"] * 9000) + ")]",
    ],
    ids=["length", "descents", "parentheses", "filters", "unions", "tests"],
)
def test_the_cost_of_a_path_is_bounded(path):
    text = b"[" * 30 + b'"%b"' % (b"x" * 10_000) + b"]" * 30
    assert found(path, text).startswith("LIMIT")


def test_searches_and_their_errors_leave_no_cycles():
    paths = ("$.items[?(@.price<=$.limit)]..id", "$.n[?(@>", ".n[9]", "$.n[?(@>$.n)]")
    assert garbage_left_by(lambda: [found(path + " " * 300) for path in paths]) == 0
