"""The bus's packets, as Redis 7.2 lays them out. Decoding checks every length and every id."""

import re
from enum import IntEnum
from struct import Struct
from typing import Final, NamedTuple

from keydbpy.config.settings.cluster import HOSTNAME, NODE_NAME
from shards.routing import SLOTS

SIGNATURE: Final = b"RCmb"
NODE_ID: Final = re.compile(r"[a-z0-9]{40}")
ADDRESS: Final = re.compile(r"[A-Za-z0-9._:%-]{0,45}")

# What a packet says of its sender, or of a node that it gossips about.
PRIMARY: Final = 1
REPLICA: Final = 2
SUSPECTED: Final = 4
FAILED: Final = 8
MYSELF: Final = 16
NO_ADDRESS: Final = 64
NO_FAILOVER: Final = 512

# The marks of a packet.
PAUSED: Final = 1
MANUAL: Final = 2
TAKES_EXTENSIONS: Final = 4

_VERSION: Final = 1
_BITMAP: Final = SLOTS // 8
_HEADER: Final = Struct(f">4sIHHHHQQQ40s{_BITMAP}s40s46sH30xHHHBB2x")
_RUMOUR: Final = Struct(">40sII46sHHHH2x")
_EXTENSION: Final = Struct(">IH2x")
_FORGOTTEN: Final = Struct(">40sQ")
_UPDATE: Final = Struct(f">Q40s{_BITMAP}s")
_LENGTHS: Final = Struct(">II")
_MODULE: Final = Struct(">8sIB")
_OWN_MODULE: Final = b"keydbpy\1"
_HOSTNAME_TYPE, _NAME_TYPE, _FORGOTTEN_TYPE, _SHARD_TYPE = range(4)
# Above any that a command can set, and far enough from 2**64 that counting on cannot reach it.
MAX_EPOCH: Final = 2**63 + 2**62
HEADER_SIZE: Final = _HEADER.size


class MalformedError(Exception):
    """The message is for the log."""


class Kind(IntEnum):
    PING = 0
    PONG = 1
    MEET = 2
    FAIL = 3
    PUBLISH = 4
    AUTH_REQ = 5
    AUTH_ACK = 6
    UPDATE = 7
    MFSTART = 8
    MODULE = 9
    PUBLISHSHARD = 10


class Place(NamedTuple):
    """Where a node listens."""

    ip: str = ""
    port: int = 0
    tls_port: int = 0
    bus_port: int = 0


class Header(NamedTuple):
    """A replica gives its primary's slots and epoch."""

    kind: int
    sender: str
    # Empty if the sender is a primary.
    primary: str
    current_epoch: int
    config_epoch: int
    offset: int
    slots: int
    # Its `ip` is empty unless the sender announces one.
    place: Place
    flags: int
    is_up: bool
    marks: int


class Rumour(NamedTuple):
    """One node's opinion of another. The times are Unix seconds."""

    id: str
    asked_at: int
    answered_at: int
    place: Place
    flags: int


class Extensions(NamedTuple):
    hostname: str
    name: str
    shard: str
    # By id, the seconds for which the node stays forgotten.
    forgotten: dict[str, int]


class Gossip(NamedTuple):
    rumours: list[Rumour]
    # None if the sender does not yet know whether they may be sent.
    extensions: Extensions | None


class Failure(NamedTuple):
    id: str


class Claim(NamedTuple):
    id: str
    epoch: int
    slots: int


class Message(NamedTuple):
    channel: bytes
    text: bytes


class Note(NamedTuple):
    """Between two keydbpy nodes. It travels as a module's packet, which other servers ignore."""

    text: bytes


Body = Gossip | Failure | Claim | Message | Note | None


def encode(header: Header, body: Body, tls_first: bool) -> bytes:
    """`tls_first` is `tls-cluster`, which swaps a node's two ports for clients."""
    rumours, extensions = [], []
    if isinstance(body, Gossip):
        rumours = [_encode_rumour(rumour, tls_first) for rumour in body.rumours]
        extensions = [] if body.extensions is None else _encode_extensions(body.extensions)
    pieces = [*rumours, *extensions, *_encode_other(body)]
    first_port, second_port = _in_order(header.place.port, header.place.tls_port, tls_first)
    start = _HEADER.pack(
        SIGNATURE, HEADER_SIZE + sum(map(len, pieces)), _VERSION, first_port, header.kind,
        len(rumours), header.current_epoch, header.config_epoch, header.offset,
        header.sender.encode(), header.slots.to_bytes(_BITMAP, "little"), header.primary.encode(),
        header.place.ip.encode(), len(extensions), second_port, header.place.bus_port,
        header.flags, not header.is_up, header.marks,
    )  # fmt: skip
    return b"".join([start, *pieces])


def decode(packet: bytes, tls_first: bool) -> tuple[Header, Body]:
    """Given a whole packet. The body of a kind that means nothing here is None."""
    (
        _, _, version, first_port, kind, rumours, current_epoch, config_epoch, offset, sender,
        slots, primary, ip, extensions, second_port, bus_port, flags, is_down, marks,
    ) = _HEADER.unpack_from(packet)  # fmt: skip
    if version != _VERSION:
        raise MalformedError(f"version {version} of the protocol")
    if offset >= 2**63:
        raise MalformedError("a negative offset")
    header = Header(
        kind,
        _id(sender),
        _id(primary) if any(primary) else "",
        _epoch(current_epoch),
        _epoch(config_epoch),
        offset,
        int.from_bytes(slots, "little"),
        Place(_address(ip), *_in_order(first_port, second_port, tls_first), bus_port),
        flags,
        not is_down,
        marks,
    )
    rest = memoryview(packet)[HEADER_SIZE:]
    if kind > Kind.MEET:
        return header, _decode_other(kind, rest)
    end = rumours * _RUMOUR.size
    if end > len(rest):
        raise MalformedError("more gossip than the packet holds")
    heard = [_decode_rumour(fields, tls_first) for fields in _RUMOUR.iter_unpack(rest[:end])]
    if not marks & TAKES_EXTENSIONS:
        return header, Gossip(heard, _decode_extensions(rest[end:], 0))
    found = _decode_extensions(rest[end:], extensions)
    return header, Gossip(heard, found if extensions else None)


def _in_order(first: int, second: int, swapped: bool) -> tuple[int, int]:
    return (second, first) if swapped else (first, second)


def _encode_rumour(rumour: Rumour, tls_first: bool) -> bytes:
    place = rumour.place
    first_port, second_port = _in_order(place.port, place.tls_port, tls_first)
    return _RUMOUR.pack(
        rumour.id.encode(), rumour.asked_at % 2**32, rumour.answered_at % 2**32,
        place.ip.encode(), first_port, place.bus_port, rumour.flags, second_port,
    )  # fmt: skip


def _decode_rumour(
    fields: tuple[bytes, int, int, bytes, int, int, int, int], tls_first: bool
) -> Rumour:
    node, asked_at, answered_at, ip, first_port, bus_port, flags, second_port = fields
    place = Place(_address(ip), *_in_order(first_port, second_port, tls_first), bus_port)
    return Rumour(_id(node), asked_at, answered_at, place, flags)


def _encode_extensions(extensions: Extensions) -> list[bytes]:
    texts = ((_HOSTNAME_TYPE, extensions.hostname), (_NAME_TYPE, extensions.name))
    parts = [(kind, text.encode() + b"\0") for kind, text in texts if text]
    for node, seconds in extensions.forgotten.items():
        parts.append((_FORGOTTEN_TYPE, _FORGOTTEN.pack(node.encode(), seconds)))
    parts.append((_SHARD_TYPE, extensions.shard.encode()))
    padded = [(kind, data + bytes(-len(data) % 8)) for kind, data in parts]
    return [_EXTENSION.pack(_EXTENSION.size + len(data), kind) + data for kind, data in padded]


def _decode_extensions(rest: memoryview, count: int) -> Extensions:
    """Those of newer servers are skipped."""
    hostname = name = shard = ""
    forgotten = {}
    for _ in range(count):
        size, kind = _EXTENSION.unpack_from(rest) if len(rest) >= _EXTENSION.size else (0, 0)
        if not _EXTENSION.size <= size <= len(rest) or size % 8:
            raise MalformedError("an extension of a wrong length")
        data, rest = bytes(rest[_EXTENSION.size : size]), rest[size:]
        if kind == _HOSTNAME_TYPE:
            hostname = _label(data, HOSTNAME)
        elif kind == _NAME_TYPE:
            name = _label(data, NODE_NAME)
        elif kind == _SHARD_TYPE:
            shard = _id(data)
        elif kind == _FORGOTTEN_TYPE:
            _expect(len(data), _FORGOTTEN.size)
            node, seconds = _FORGOTTEN.unpack(data)
            forgotten[_id(node)] = seconds
    _expect(len(rest), 0)
    return Extensions(hostname, name, shard, forgotten)


def _encode_other(body: Body) -> list[bytes]:
    if isinstance(body, Failure):
        return [body.id.encode()]
    if isinstance(body, Claim):
        return [_UPDATE.pack(body.epoch, body.id.encode(), body.slots.to_bytes(_BITMAP, "little"))]
    if isinstance(body, Message):
        return [_LENGTHS.pack(len(body.channel), len(body.text)), *body]
    if isinstance(body, Note):
        return [_MODULE.pack(_OWN_MODULE, len(body.text), 0), body.text]
    return []


def _decode_other(kind: int, rest: memoryview) -> Body:
    if kind == Kind.FAIL:
        return Failure(_id(bytes(rest)))
    if kind == Kind.UPDATE:
        _expect(len(rest), _UPDATE.size)
        epoch, node, slots = _UPDATE.unpack(rest)
        return Claim(_id(node), _epoch(epoch), int.from_bytes(slots, "little"))
    if kind in (Kind.PUBLISH, Kind.PUBLISHSHARD):
        channel, text = _LENGTHS.unpack_from(rest) if len(rest) >= _LENGTHS.size else (0, 0)
        middle = _LENGTHS.size + channel
        _expect(len(rest), middle + text)
        return Message(bytes(rest[_LENGTHS.size : middle]), bytes(rest[middle:]))
    if kind == Kind.MODULE:
        module, size, _ = _MODULE.unpack_from(rest) if len(rest) >= _MODULE.size else (b"", 0, 0)
        _expect(len(rest), _MODULE.size + size)
        return Note(bytes(rest[_MODULE.size :])) if module == _OWN_MODULE else None
    if kind in (Kind.AUTH_REQ, Kind.AUTH_ACK, Kind.MFSTART):
        _expect(len(rest), 0)
    return None


def _expect(size: int, expected: int) -> None:
    if size != expected:
        raise MalformedError(f"{size} bytes where {expected} belong")


def _id(data: bytes) -> str:
    text = data.decode("latin-1")
    if not NODE_ID.fullmatch(text):
        raise MalformedError("an invalid node id")
    return text


def _epoch(epoch: int) -> int:
    if epoch > MAX_EPOCH:
        raise MalformedError("an epoch that leaves no room for more")
    return epoch


def _address(data: bytes) -> str:
    text = data.partition(b"\0")[0].decode("latin-1")
    if not ADDRESS.fullmatch(text):
        raise MalformedError("an invalid address")
    return text


def _label(data: bytes, form: re.Pattern[str]) -> str:
    """Other servers allow names that could not be stored safely here. Those are left out."""
    text = data.partition(b"\0")[0].decode("latin-1")
    return text if form.fullmatch(text) else ""
