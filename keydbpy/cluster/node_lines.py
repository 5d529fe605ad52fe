"""One line for each node, as `CLUSTER NODES` and `nodes.conf` have them."""

from typing import Final

from keydbpy.cluster import packets
from keydbpy.cluster.links import Links
from keydbpy.cluster.member import Member
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology
from keydbpy.cluster.view import ranges_in

_FLAG_WORDS: Final = {
    packets.PRIMARY: "master",
    packets.REPLICA: "slave",
    packets.SUSPECTED: "fail?",
    packets.FAILED: "fail",
    packets.NO_ADDRESS: "noaddr",
    packets.NO_FAILOVER: "nofailover",
}


class NodeLines:
    def __init__(self, topology: Topology, links: Links, timing: Timing) -> None:
        self._topology: Final = topology
        self._links: Final = links
        self._timing: Final = timing

    def for_client(self, member: Member, uses_tls: bool) -> str:
        place = member.place
        address = f"{place.ip}:{place.tls_port if uses_tls else place.port}@{place.bus_port}"
        return self._line(member, f"{address},{member.hostname}".removesuffix(","))

    def for_file(self) -> str:
        topology = self._topology
        members = [member for member in topology.members.values() if not member.is_stranger]
        lines = [self._line(member, _stored_address(member)) for member in members]
        epochs = f"currentEpoch {topology.current_epoch} lastVoteEpoch {topology.last_vote_epoch}"
        return "\n".join([*lines, f"vars {epochs}\n"])

    def _line(self, member: Member, address: str) -> str:
        is_myself = member is self._topology.myself
        flags = member.flags()
        words = ["myself"] * is_myself + [word for bit, word in _FLAG_WORDS.items() if flags & bit]
        fields = [
            member.id,
            address,
            "handshake" if member.is_stranger else ",".join(words),
            member.primary.id if member.primary else "-",
            str(self._timing.unix(member.asked_at)),
            str(self._timing.unix(member.answered_at)),
            str(member.leader.epoch),
            "connected" if is_myself or self._links.reaches(member) else "disconnected",
            *(
                str(low) if low == high else f"{low}-{high}"
                for low, high in ranges_in(member.slots)
            ),
        ]
        return " ".join(fields + self._open_slots() if is_myself else fields)

    def _open_slots(self) -> list[str]:
        marks = {slot: f"-<-{end.id}" for slot, end in self._topology.importing.items()}
        marks |= {slot: f"->-{end.id}" for slot, end in self._topology.migrating.items()}
        return [f"[{slot}{marks[slot]}]" for slot in sorted(marks)]


def _stored_address(member: Member) -> str:
    """Redis 7.2 does not start from a file with any other field."""
    place = member.place
    name = f",nodename={member.name}" if member.name else ""
    fields = f"tls-port={place.tls_port}{name},shard-id={member.shard}"
    return f"{place.ip}:{place.port}@{place.bus_port},{member.hostname},{fields}"
