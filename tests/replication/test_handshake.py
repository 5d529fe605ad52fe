"""The bytes before the stream, however they are cut up."""

import pytest

from keydbpy.config.config import Config
from keydbpy.engine.position import Position
from keydbpy.protocol.encoder import encode_command
from keydbpy.replication.download import Download
from keydbpy.replication.handshake import Handshake, Resumed, SnapshotFollows
from keydbpy.replication.network import LinkError

ID, MARK = b"a" * 40, b"b" * 40
WELCOME = b"+PONG\r\n+OK\r\n+OK\r\n" + b"-ERR Unrecognized REPLCONF option\r\n" * 2


def shake(data, position=None, step=1):
    handshake = Handshake(Config(), 6380, b"uuid", position, failover=False)
    sent = b"".join(handshake.feed(data[at : at + step]) for at in range(0, len(data), step))
    return handshake, sent


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_a_handshake_skips_keepalives_and_keeps_what_follows_it(step):
    handshake, sent = shake(WELCOME + b"\n\n+FULLRESYNC %b 7\r\n\n$3\r\nab\n" % ID, step=step)
    assert sent == encode_command([b"PSYNC", b"?", b"-1"])
    assert (handshake.outcome, handshake.rest) == (SnapshotFollows(ID, 7, 3, b""), b"ab\n")


def test_a_replica_asks_for_the_byte_after_its_offset():
    handshake, sent = shake(WELCOME + b"+CONTINUE\r\n", Position(ID, 41, 0))
    assert (sent, handshake.outcome) == (encode_command([b"PSYNC", ID, b"42"]), Resumed(None))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"-NOAUTH Authentication required.\r\n", "masterauth"),
        (b"HTTP/1.1 400 Bad Request\r\n", "answered PING"),
        (b"x" * 5000, "does not speak"),
        (WELCOME + b"-LOADING wait\r\n", "LOADING"),
        (WELCOME + b"+CONTINUE\r\n", "answered PSYNC"),
        (WELCOME + b"+FULLRESYNC short 1\r\n", "answered PSYNC"),
        (WELCOME + b"+FULLRESYNC %b 1\r\n$-1\r\n" % ID, "in place of a snapshot"),
    ],
    ids=range(7),
)
def test_a_handshake_that_goes_wrong_says_how(data, reason):
    with pytest.raises(LinkError, match=reason):
        shake(data, step=100)


@pytest.mark.parametrize("end_mark", [b"", MARK])
def test_a_snapshot_ends_in_the_right_place_wherever_its_bytes_are_cut(end_mark):
    snapshot = b"REDIS" + MARK[:39] + b"!"
    data = snapshot + end_mark + b"stream"
    for cut in range(len(data)):
        pieces = [data[cut:]]
        download = Download(SnapshotFollows(ID, 0, len(snapshot), end_mark), data[:cut], pieces.pop)
        assert b"".join(iter(lambda download=download: download.read(16), b"")) == snapshot
        assert download.rest + b"".join(pieces) == b"stream"
