import pytest

from keydbpy.observe.syntax import parse


def spelled(argument):
    """(a b) is a block, {a b} a choice, ? optional, + repeated, ++ with its token."""
    inner = " ".join(map(spelled, argument.parts))
    body = {"oneof": f"{{{inner}}}", "block": f"({inner})", "string": argument.name}
    text = "=".join(filter(None, [argument.token, body.get(argument.type)]))
    return text + "+" * (argument.multiple + argument.multiple_token) + "?" * argument.optional


@pytest.mark.parametrize(
    ("syntax", "tree"),
    [
        ("key [key ...]", "key+"),
        ("key field value [field value ...]", "key (field value)+"),
        ("[section [section ...]]", "section+?"),
        ("[arg ...]", "arg+?"),
        ("[NX | XX] [EX seconds|PX ms|KEEPTTL]", "{NX XX}? {EX=seconds PX=ms KEEPTTL}?"),
        ("source LEFT|RIGHT timeout", "source {LEFT RIGHT} timeout"),
        ("[AGGREGATE SUM|MIN]", "AGGREGATE={SUM MIN}?"),
        ("[LIMIT offset count]", "LIMIT=(offset count)?"),
        ("[WEIGHTS weight [weight ...]]", "WEIGHTS=weight+?"),
        ("[GET pattern [GET pattern ...]]", "GET=pattern++?"),
        ("[COUNT count [ANY]]", "COUNT=(count ANY?)?"),
        ("STREAMS key [key ...] id [id ...]", "STREAMS=key+ id+"),
        ("", ""),
    ],
)
def test_a_syntax_becomes_a_tree_of_arguments(syntax, tree):
    assert " ".join(map(spelled, parse(syntax))) == tree


@pytest.mark.parametrize("syntax", ["[key", "key]", "<a | b]", "[]"])
def test_unmatched_brackets_are_refused(syntax):
    with pytest.raises(ValueError, match="unmatched"):
        parse(syntax)
