import pytest
from redis import ResponseError


def test_get_matches_patterns_in_any_case_and_lists_aliases(r):
    assert r.config_get("HASH-MAX-*-value", "databases") == {
        "hash-max-listpack-value": "64",
        "hash-max-ziplist-value": "64",
        "databases": "16",
    }
    assert r.config_get("no-such-setting") == {}


def test_an_encoding_threshold_is_remembered_under_both_names(r, configure):
    configure("list-max-ziplist-size", 5)
    assert r.config_get("list-max-listpack-size") == {"list-max-listpack-size": "5"}


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("nonsense", "1", "Unknown option"),
        ("databases", "4", "can't set immutable config"),
        ("dir", "/", "can't set protected config"),
        ("loglevel", "loud", "must be one of the following"),
        ("proto-max-bulk-len", "1", "must be between 1048576 and"),
        ("proto-max-bulk-len", "1tb", "must be a memory value"),
        ("hz", "20", "duplicate parameter"),
        ("locale-collate", "a\0b", "NUL"),
        ("locale-collate", "x" * 70_000, "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refused_set_changes_none_of_its_settings(r, name, value, reason):
    with pytest.raises(ResponseError, match=reason):
        r.config_set("hz", 50, name, value)
    assert r.config_get("hz") == {"hz": "10"}
