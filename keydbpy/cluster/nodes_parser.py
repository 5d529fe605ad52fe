"""Reads the `nodes.conf` of this server, Redis, Valkey or KeyDB."""

import re
from random import Random
from typing import Final

from keydbpy.cluster.member import Member
from keydbpy.cluster.packets import ADDRESS, NODE_ID, Place
from keydbpy.cluster.topology import MAX_MEMBERS, Topology, new_member
from keydbpy.cluster.view import span
from keydbpy.config.setting import MAX_PORT
from keydbpy.config.settings.cluster import BUS_PORT_OFFSET, HOSTNAME, NODE_NAME
from shards.routing import SLOTS

_ENDPOINT: Final = re.compile(r"(.*):([^:@]*)(?:@(.*))?")
_OPEN_SLOT: Final = re.compile(r"\[(.*)-([<>])-(.*)\]")
_FLAGS: Final = frozenset(
    ["myself", "master", "slave", "fail?", "fail", "handshake", "noaddr", "nofailover", "noflags"]
)
_FIXED_FIELDS: Final = 8
_MAX_EPOCH: Final = 2**64 - 2**32


def parse(text: str, tls_first: bool, now: int, chance: Random) -> Topology:
    """Raises `ValueError`, which names the line and its fault."""
    lines = {
        number: line.split() for number, line in enumerate(text.split("\n"), 1) if line.strip()
    }
    parser = _Parser(tls_first, now, chance)
    # Twice over, because a line may refer to a node further down.
    for step in (parser.declare, parser.relate):
        for number, words in lines.items():
            try:
                step(words)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
    return parser.topology()


class _Parser:
    def __init__(self, tls_first: bool, now: int, chance: Random) -> None:
        self._tls_first = tls_first
        self._now = now
        self._chance = chance
        self._members: dict[str, Member] = {}
        self._myself: Member | None = None
        self._variables: dict[str, int] = {}
        self._assigned = 0
        self._open: dict[str, dict[int, Member]] = {">": {}, "<": {}}

    def declare(self, words: list[str]) -> None:
        if words[0].lower() == "vars":
            self._read_variables(words[1:])
            return
        if len(words) < _FIXED_FIELDS:
            raise ValueError(f"a node has at least {_FIXED_FIELDS} fields")
        flags = set(words[2].lower().split(","))
        if not flags <= _FLAGS:
            raise ValueError(f"unknown flag {min(flags - _FLAGS)[:60]!r}")
        if words[0] in self._members or ("myself" in flags and self._myself is not None):
            raise ValueError("a node is listed twice")
        member = self._member(words[0])
        self._read_address(member, words[1])
        member.is_replica = "slave" in flags
        member.epoch = 0 if member.is_replica else _number(words[6], _MAX_EPOCH, "epoch")
        member.never_takes_over = "nofailover" in flags
        if "myself" in flags:
            self._myself = member
        else:
            member.failed_at = self._now if "fail" in flags else 0
            member.lost_address = "noaddr" in flags or not member.place.ip

    def relate(self, words: list[str]) -> None:
        member = self._members.get(words[0])
        if member is None:
            return
        if member.is_replica and words[3] not in ("-", member.id):
            member.primary = self._member(words[3])
            member.primary.deserves_replica = True
        if member.is_replica and member is self._myself and member.primary is None:
            raise ValueError("this node is a replica, but of no other node")
        # Valkey's replicas list their primary's open slots.
        for word in [] if member.is_replica else words[_FIXED_FIELDS:]:
            self._read_slots(member, word)

    def topology(self) -> Topology:
        if self._myself is None:
            raise ValueError("no line has the flag 'myself'")
        topology = Topology(self._myself)
        topology.members.update(self._members)
        topology.migrating.update(self._open[">"])
        topology.importing.update(self._open["<"])
        topology.last_vote_epoch = self._variables.get("lastvoteepoch", 0)
        epochs = [member.epoch for member in self._members.values()]
        topology.current_epoch = max(self._variables.get("currentepoch", 0), *epochs)
        return topology

    def _member(self, node_id: str) -> Member:
        """One that has no line of its own is known by its id alone."""
        if _checked(node_id, NODE_ID, "node id") not in self._members:
            if len(self._members) == MAX_MEMBERS:
                raise ValueError(f"there are more than {MAX_MEMBERS} nodes")
            self._members[node_id] = new_member(self._chance, Place(), self._now, node_id)
            self._members[node_id].lost_address = True
        return self._members[node_id]

    def _read_variables(self, words: list[str]) -> None:
        if len(words) % 2:
            raise ValueError("a variable has no value")
        for name, value in zip(words[::2], words[1::2], strict=True):
            if name.lower() in ("currentepoch", "lastvoteepoch"):
                self._variables[name.lower()] = _number(value, _MAX_EPOCH, "epoch")

    def _read_address(self, member: Member, text: str) -> None:
        """Fields that newer servers add are skipped."""
        endpoint, hostname, *rest = f"{text},".split(",")
        fields = {name: value for name, _, value in (field.partition("=") for field in rest)}
        match = _ENDPOINT.fullmatch(endpoint)
        if match is None:
            raise ValueError(f"invalid address {endpoint[:60]!r}")
        ip, first_port = _checked(match[1], ADDRESS, "address"), _port(match[2])
        if "tls-port" not in fields and "tcp-port" not in fields:
            fields["tcp-port" if self._tls_first else "tls-port"] = "0"
        port, tls_port = (_port(fields.get(name, match[2])) for name in ("tcp-port", "tls-port"))
        bus_port = _port(match[3] or str(first_port + BUS_PORT_OFFSET))
        member.place, member.lost_address = Place(ip, port, tls_port, bus_port), False
        member.hostname = _checked(hostname, HOSTNAME, "host name")
        member.name = name if NODE_NAME.fullmatch(name := fields.get("nodename", "")) else ""
        member.shard_id = _checked(fields.get("shard-id", member.shard_id), NODE_ID, "shard id")

    def _read_slots(self, member: Member, word: str) -> None:
        if match := _OPEN_SLOT.fullmatch(word):
            self._open[match[2]][_slot(match[1])] = self._member(match[3])
            return
        first, dash, last = word.partition("-")
        low, high = _slot(first), _slot(last if dash else first)
        if low > high or span(low, high) & self._assigned:
            raise ValueError(f"the slots {word} are backwards, or have another owner")
        member.slots |= span(low, high)
        self._assigned |= span(low, high)


def _checked(text: str, form: re.Pattern[str], what: str) -> str:
    if not form.fullmatch(text):
        raise ValueError(f"invalid {what} {text[:60]!r}")
    return text


def _number(text: str, most: int, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", text) or int(text) > most:
        raise ValueError(f"invalid {what} {text[:60]!r}")
    return int(text)


def _port(text: str) -> int:
    return _number(text, MAX_PORT, "port")


def _slot(text: str) -> int:
    return _number(text, SLOTS - 1, "slot")
