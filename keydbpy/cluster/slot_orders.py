"""An administrator's changes to who owns slots. Each raises `CommandError` or takes effect."""

from typing import Final

from keydbpy.cluster.gossip import Gossiper
from keydbpy.cluster.member import Member
from keydbpy.cluster.topology import Topology
from keydbpy.cluster.view import slots_in, span
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_ALLOW_REPLICA_MIGRATION
from keydbpy.log import log
from keydbpy.protocol.replies import CommandError, to_text

_MOST_QUOTED: Final = 128


def named(topology: Topology, node_id: bytes, complaint: str = "Unknown node") -> Member:
    member = topology.members.get(to_text(node_id))
    if member is None:
        raise CommandError(f"ERR {complaint} {to_text(node_id[:_MOST_QUOTED])}")
    return member


class SlotOrders:
    def __init__(self, topology: Topology, gossiper: Gossiper, config: Config) -> None:
        self._topology: Final = topology
        self._gossiper: Final = gossiper
        self._config: Final = config

    def add(self, ranges: list[tuple[int, int]]) -> None:
        topology = self._topology
        slots = _gathered(ranges, topology.assigned(), "is already busy")
        if topology.myself.is_replica:
            raise CommandError("ERR Only a master can be given slots.")
        self._stop_importing(slots)
        topology.assign(slots, topology.myself)

    def delete(self, ranges: list[tuple[int, int]]) -> None:
        slots = _gathered(ranges, ~self._topology.assigned(), "is already unassigned")
        self._stop_importing(slots)
        self._topology.release(slots)

    def flush(self) -> None:
        self._topology.release(self._topology.myself.slots)

    def migrate(self, slot: int, node_id: bytes) -> None:
        if not self._owns(slot):
            raise CommandError(f"ERR I'm not the owner of hash slot {slot}")
        self._topology.migrating[slot] = self._primary(node_id, "I don't know about node")
        self._topology.changed()

    def import_(self, slot: int, node_id: bytes) -> None:
        if self._owns(slot):
            raise CommandError(f"ERR I'm already the owner of hash slot {slot}")
        self._topology.importing[slot] = self._primary(node_id, "I don't know about node")
        self._topology.changed()

    def close(self, slot: int) -> None:
        self._require_primary()
        self._topology.migrating.pop(slot, None)
        self._topology.importing.pop(slot, None)
        self._topology.changed()

    def assign(self, slot: int, node_id: bytes, has_keys: bool) -> None:
        topology, myself = self._topology, self._topology.myself
        was_owner = self._owns(slot)
        owner = self._primary(node_id, "Unknown node")
        is_given_away = was_owner and owner is not myself
        if is_given_away and has_keys:
            raise CommandError(
                f"ERR Can't assign hashslot {slot} to a different node while I still hold keys "
                "for this hash slot."
            )
        if not has_keys:
            topology.migrating.pop(slot, None)
        topology.assign(1 << slot, owner)
        if is_given_away and not myself.slots and self._config[CLUSTER_ALLOW_REPLICA_MIGRATION]:
            topology.follow(owner, "it was given this node's last slot")
        if owner is myself and topology.importing.pop(slot, None) is not None:
            topology.outrank_all()
            self._gossiper.announce(topology.others())

    def adopt_stored(self, slots: int) -> None:
        """At start: the data has keys in these slots, whatever the file says of them."""
        topology, myself = self._topology, self._topology.myself
        strays = 0 if myself.is_replica else slots & ~myself.slots
        strays &= ~sum([1 << slot for slot in topology.importing])
        if unowned := strays & ~topology.assigned():
            log.info("Taking %d slot(s) that have keys here and no owner", unowned.bit_count())
            topology.assign(unowned, myself)
        for owner in topology.owners_among(strays & ~unowned):
            theirs = strays & owner.slots
            log.warning(
                "Importing %d slot(s) of %s: they have keys here", theirs.bit_count(), owner
            )
            topology.importing.update(dict.fromkeys(slots_in(theirs), owner))
            topology.changed()

    def _require_primary(self) -> None:
        if self._topology.myself.is_replica:
            raise CommandError("ERR Please use SETSLOT only with masters.")

    def _owns(self, slot: int) -> bool:
        self._require_primary()
        return self._topology.myself.slots >> slot & 1 == 1

    def _primary(self, node_id: bytes, complaint: str) -> Member:
        member = named(self._topology, node_id, complaint)
        if member.is_replica or member.is_stranger:
            raise CommandError("ERR Target node is not a master")
        return member

    def _stop_importing(self, slots: int) -> None:
        importing = self._topology.importing
        for slot in [slot for slot in importing if slots >> slot & 1]:
            del importing[slot]


def _gathered(ranges: list[tuple[int, int]], barred: int, complaint: str) -> int:
    """No slot may be in two ranges, so the loop ends within 16,385 of them."""
    slots = 0
    for first, last in ranges:
        if first > last:
            raise CommandError(
                f"ERR start slot number {first} is greater than end slot number {last}"
            )
        wanted = span(first, last)
        if faults := wanted & (barred | slots):
            slot = next(slots_in(faults))
            fault = complaint if barred >> slot & 1 else "specified multiple times"
            raise CommandError(f"ERR Slot {slot} {fault}")
        slots |= wanted
    return slots
