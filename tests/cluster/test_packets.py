import struct

import pytest

from keydbpy.cluster import packets
from keydbpy.cluster.framing import MAX_PACKET, Framer
from keydbpy.cluster.packets import (
    Claim,
    Extensions,
    Failure,
    Gossip,
    Header,
    Kind,
    MalformedError,
    Message,
    Note,
    Place,
    Rumour,
    decode,
    encode,
)
from keydbpy.cluster.view import ranges_in, slots_in, span

A, B = "a" * 40, "b" * 40
PLACE = Place("::1", 6379, 6380, 16379)
SLOTS = span(0, 9) | span(16383, 16383)
GOSSIP = Gossip([Rumour(B, 5, 6, PLACE, 2)], Extensions("host.example", "name", B, {B: 59}))
BODIES = {
    Kind.PING: GOSSIP,
    Kind.MEET: Gossip([], None),
    Kind.FAIL: Failure(B),
    Kind.UPDATE: Claim(B, 7, SLOTS),
    Kind.PUBLISH: Message(b"", b"\0text"),
    Kind.MODULE: Note(b"note"),
    Kind.AUTH_ACK: None,
}


def header(kind):
    return Header(kind, A, B, 9, 8, 77, SLOTS, PLACE, 2, True, packets.TAKES_EXTENSIONS)


def packet(kind):
    return encode(header(kind), BODIES[kind], False)


def patched(data, at, new):
    return data[:at] + new + data[at + len(new) :]


@pytest.mark.parametrize("tls_first", [False, True])
@pytest.mark.parametrize("kind", BODIES)
def test_a_packet_reads_back_as_it_was_written(kind, tls_first):
    data = encode(header(kind), BODIES[kind], tls_first)
    assert decode(data, tls_first) == (header(kind), BODIES[kind])
    assert struct.unpack_from(">4sIHH", data) == (b"RCmb", len(data), 1, 6379 + tls_first)


def test_the_header_has_the_size_that_redis_expects():
    assert len(packet(Kind.AUTH_ACK)) == 2256


@pytest.mark.parametrize("kind", BODIES)
def test_a_body_of_any_other_length_is_malformed(kind):
    data = packet(kind)
    sizes = range(packets.HEADER_SIZE, len(data), 1 if len(data) < 3000 else 97)
    for wrong in [data + b"\0", data + bytes(8), *(data[:size] for size in sizes)]:
        with pytest.raises(MalformedError):
            decode(wrong, False)


@pytest.mark.parametrize(
    ("at", "new", "fault"),
    [
        (8, b"\0\2", "version 2"),
        (14, b"\xff\xff", "more gossip"),
        (16, b"\xff" * 8, "epoch"),
        (32, b"\xff" * 8, "offset"),
        (40, b"\n", "node id"),
        (2168, b"a b", "address"),
        (2214, b"\xff\xff", "extension"),
        (2256, b" ", "node id"),
        (2360, bytes(4), "extension"),
    ],
)
def test_a_field_that_cannot_be_right_is_named(at, new, fault):
    with pytest.raises(MalformedError, match=fault):
        decode(patched(packet(Kind.PING), at, new), False)


def test_what_newer_servers_add_is_skipped_and_a_name_that_could_not_be_stored_is_left_out():
    unknown_type = patched(packet(Kind.PING), 2364, b"\0\x63")
    assert decode(unknown_type, False)[1].extensions == GOSSIP.extensions._replace(hostname="")
    spaced = packet(Kind.PING).replace(b"name", b"a b\n")
    assert decode(spaced, False)[1].extensions == GOSSIP.extensions._replace(name="")
    assert decode(patched(packet(Kind.FAIL), 12, b"\0\x63"), False)[1] is None
    assert decode(packet(Kind.MODULE).replace(b"keydbpy", b"another"), False)[1] is None


def test_packets_are_cut_out_of_bytes_that_arrive_one_at_a_time():
    framer, found = Framer(), []
    for byte in packet(Kind.PING) + packet(Kind.FAIL):
        framer.feed(bytes([byte]))
        found.append(framer.next(lambda sender: 0))
    assert list(filter(None, found)) == [packet(Kind.PING), packet(Kind.FAIL)]
    assert framer.size() == 0


@pytest.mark.parametrize(
    ("kind", "size", "allowance", "is_awaited"),
    [
        (Kind.PING, 2255, 2**30, False),
        (Kind.PING, MAX_PACKET, 0, True),
        (Kind.PING, MAX_PACKET + 1, 2**30, False),
        (Kind.PUBLISH, MAX_PACKET + 1, 0, False),
        (Kind.PUBLISH, 2**30, 2**30, True),
        (Kind.PUBLISH, 2**30 + 1, 2**30, False),
    ],
)
def test_a_length_is_judged_before_its_bytes_are_waited_for(kind, size, allowance, is_awaited):
    framer = Framer()
    framer.feed(patched(packet(kind), 4, struct.pack(">I", size))[:80])
    if is_awaited:
        assert framer.next({A: allowance}.get) is None
    else:
        with pytest.raises(MalformedError, match=f"{size} bytes"):
            framer.next({A: allowance}.get)


def test_a_set_of_slots_is_listed_in_runs():
    assert list(ranges_in(SLOTS)) == [(0, 9), (16383, 16383)]
    assert list(slots_in(span(3, 4) | span(6, 6))) == [3, 4, 6]
    assert list(ranges_in(0)) == []
