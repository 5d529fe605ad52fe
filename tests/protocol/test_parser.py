import random

import hiredis
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keydbpy.protocol.encoder import encode_command
from keydbpy.protocol.parser import ProtocolError, RequestParser

requests = st.lists(st.lists(st.binary(max_size=30), min_size=1, max_size=5), max_size=5)


def parse(*chunks, guest=False):
    parser = RequestParser()
    parser.guest = guest
    parsed = []
    for chunk in chunks:
        parser.feed(chunk)
        while (args := parser.next()) is not None:
            parsed.append((args, parser.consumed()))
    return parsed


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(requests)
def test_requests_read_as_hiredis_reads_them_wherever_the_stream_is_cut(sent):
    packed = [hiredis.pack_command(tuple(args)) for args in sent]
    stream = b"".join(packed)
    oracle = hiredis.Reader()
    oracle.feed(stream)
    ends = [len(b"".join(packed[: count + 1])) for count in range(len(packed))]
    expected = [(oracle.gets(), end) for end in ends]
    for cut in range(len(stream) + 1):
        assert parse(stream[:cut], stream[cut:]) == expected
    assert parse(*(bytes([byte]) for byte in stream)) == expected


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"set a  b\r\n", [b"set", b"a", b"b"]),
        (b"\r\n*0\r\n*-1\r\nping\n", [b"ping"]),
        (b"""set "a b\\x41\\n" 'it\\'s' ""\r\n""", [b"set", b"a bA\n", b"it's", b""]),
    ],
)
def test_inline_commands_are_split_with_quotes(line, words):
    assert parse(line) == [(words, len(line))]


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (b"*x\r\n", "invalid multibulk length"),
        (b"*01\r\n", "invalid multibulk length"),
        (b"*3000000000\r\n", "invalid multibulk length"),
        (b"*1\r\n$-1\r\n", "invalid bulk length"),
        (b"*1\r\n$600000000\r\n", "invalid bulk length"),
        (b"*1\r\n:1\r\n", "expected '\\$', got ':'"),
        (b'get "a\r\n', "unbalanced quotes"),
        (b'get "a"b\r\n', "unbalanced quotes"),
        (b"a" * 70_000, "too big inline request"),
        (b"*" + b"1" * 70_000, "too big mbulk count"),
        (b"*1\r\n$" + b"1" * 70_000, "too big bulk count"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_malformed_request_is_a_protocol_error(stream, message):
    with pytest.raises(ProtocolError, match=message):
        parse(stream)


@pytest.mark.parametrize("stream", [b"*11\r\n", b"*1\r\n$16385\r\n"])
def test_a_guest_may_send_only_small_requests(stream):
    assert parse(stream) == []
    with pytest.raises(ProtocolError, match="unauthenticated"):
        parse(stream, guest=True)


def test_a_claimed_length_takes_no_memory():
    parser = RequestParser()
    parser.feed(b"*100000000\r\n$500000000\r\nabc")
    assert parser.next() is None
    assert parser.buffered() < 100


@pytest.mark.parametrize("guest_from", [0, 3, 100])
def test_looking_ahead_changes_neither_the_requests_nor_their_positions(guest_from):
    plain = [hiredis.pack_command(("get", number)) for number in range(40)]
    stream = b"".join([*plain[:20], b"PING\r\n", *plain[20:], b"*2\r\n$3\r\nget"])
    parser = RequestParser()
    parser.feed(stream)
    parsed = []
    while (args := parser.next()) is not None:
        parsed.append((args, parser.consumed()))
        parser.guest = guest_from <= len(parsed) < guest_from + 2
        upcoming = parser.upcoming() or []
        assert upcoming == [args for args, _ in parse(stream)][len(parsed) :][: len(upcoming)]
    assert parsed == parse(stream)


@pytest.mark.structure
def test_whatever_is_kept_of_a_request_stays_as_it_was_and_hashes_as_it_should():
    chance, parser, kept = random.Random(1), RequestParser(), []
    for _ in range(300):
        sent = [
            [
                chance.randbytes(chance.choice([0, 1, 4, 4, 4, 300]))
                for _ in range(chance.randint(2, 3))
            ]
            for _ in range(chance.randint(1, 40))
        ]
        parser.feed(b"".join(map(encode_command, sent)))
        for expected in sent:
            args = parser.next()
            parser.upcoming()
            assert args == expected
            assert list(map(hash, args)) == list(map(hash, expected))
            kept += chance.choice([[], [], [(args, expected)], [(args[1], expected[1])]])
    assert all(got == expected for got, expected in kept)
