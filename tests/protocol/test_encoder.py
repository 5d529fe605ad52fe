import pytest

from keydbpy.protocol import replies
from keydbpy.protocol.encoder import encode_command, encode_reply

A, B = b"$1\r\na\r\n", b"$1\r\nb\r\n"


@pytest.mark.parametrize(
    ("reply", "resp2", "resp3"),
    [
        (b"", b"$0\r\n\r\n", None),
        ("é", b"$2\r\n\xc3\xa9\r\n", None),
        (-(2**63), b":-9223372036854775808\r\n", None),
        (replies.OK, b"+OK\r\n", None),
        (replies.ErrorReply("ERR a\r\n+OK"), b"-ERR a  +OK\r\n", None),
        (None, b"$-1\r\n", b"_\r\n"),
        (replies.NULL_ARRAY, b"*-1\r\n", b"_\r\n"),
        (True, b":1\r\n", b"#t\r\n"),
        (1.5, b"$3\r\n1.5\r\n", b",1.5\r\n"),
        ([b"a", [0]], b"*2\r\n" + A + b"*1\r\n:0\r\n", None),
        ({"a": b"b"}, b"*2\r\n" + A + B, b"%1\r\n" + A + B),
        (replies.SetReply([b"a"]), b"*1\r\n" + A, b"~1\r\n" + A),
        (replies.Pairs([b"a", b"b"]), b"*2\r\n" + A + B, b"*1\r\n*2\r\n" + A + B),
        (replies.Push([b"a"]), b"*1\r\n" + A, b">1\r\n" + A),
        (replies.Verbatim(b"a"), A, b"=5\r\ntxt:a\r\n"),
    ],
)
def test_a_reply_has_its_shape_in_each_version(reply, resp2, resp3):
    assert encode_reply(reply, 2) == resp2
    assert encode_reply(reply, 3) == (resp3 or resp2)


def test_a_command_is_an_array_of_bulk_strings():
    large = b"x" * 100_000
    assert encode_command([b"a", large]) == b"*2\r\n" + A + b"$100000\r\n" + large + b"\r\n"
