"""An administrator's changes to nodes and roles. Each raises `CommandError` or takes effect."""

from typing import Final

from keydbpy.cluster.bus import Bus
from keydbpy.cluster.packets import Place
from keydbpy.cluster.slot_orders import SlotOrders, named
from keydbpy.cluster.topology import MAX_MEMBERS, new_id
from keydbpy.config.settings.cluster import CLUSTER_BLACKLIST_TTL, TLS_CLUSTER
from keydbpy.log import log
from keydbpy.protocol.replies import CommandError, to_text


class Operator:
    def __init__(self, bus: Bus) -> None:
        self.slots: Final = SlotOrders(bus.topology, bus.gossiper, bus.config)
        self._bus: Final = bus
        self._topology: Final = bus.topology
        self._myself: Final = bus.topology.myself

    def meet(self, ip: str, port: int, bus_port: int) -> None:
        ports = (0, port) if self._bus.config[TLS_CLUSTER] else (port, 0)
        if not self._bus.roster.approach(Place(ip, *ports, bus_port), must_meet=True):
            raise CommandError(f"ERR A cluster has at most {MAX_MEMBERS} nodes")

    def forget(self, node_id: bytes) -> None:
        roster = self._bus.roster
        if to_text(node_id) not in self._topology.members and roster.is_banned(to_text(node_id)):
            return
        member = named(self._topology, node_id)
        if member is self._myself:
            raise CommandError("ERR I tried hard but I can't forget myself...")
        if member is self._myself.primary:
            raise CommandError("ERR Can't forget my master!")
        log.info("Forgetting node %s", member)
        roster.forget(member, self._bus.config[CLUSTER_BLACKLIST_TTL])

    def replicate(self, node_id: bytes, has_keys: bool) -> None:
        primary = named(self._topology, node_id)
        if primary is self._myself:
            raise CommandError("ERR Can't replicate myself")
        if primary.is_replica or primary.is_stranger:
            raise CommandError("ERR I can only replicate a master, not a replica.")
        if not self._myself.is_replica and (self._myself.slots or has_keys):
            raise CommandError(
                "ERR To set a master the node must be empty and without assigned slots."
            )
        self._topology.follow(primary, "CLUSTER REPLICATE")

    def fail_over(self, force: bool) -> None:
        """By a vote, and unless by force, with every write of the primary."""
        self._require_replica()
        primary = self._myself.leader
        if not force and (primary.failed_at or primary not in self._bus.links.outbound):
            raise CommandError("ERR Master is down or failed, please use CLUSTER FAILOVER FORCE")
        self._bus.handover.request(force)

    def take_over(self) -> None:
        """Without a vote."""
        self._require_replica()
        log.info("Taking over from %s without a vote", self._myself.leader)
        self._bus.election.take_over(self._topology.next_epoch())

    def reset(self, hard: bool, has_keys: bool) -> bool:
        """Says whether the node was a replica, whose keys must now go."""
        topology, myself = self._topology, self._myself
        was_replica = myself.is_replica
        if has_keys and not was_replica:
            raise CommandError(
                "ERR CLUSTER RESET can't be called with master nodes containing keys"
            )
        self._bus.handover.end()
        topology.promote(myself)
        topology.close_slots()
        topology.release(myself.slots)
        self._bus.roster.forget_all()
        myself.deserves_replica = False
        if hard or was_replica:
            myself.shard_id = new_id(self._bus.chance)
        if hard:
            topology.current_epoch = topology.last_vote_epoch = myself.epoch = 0
            topology.rename(myself, new_id(self._bus.chance))
        log.info("Reset: this node knows no other, and its id is %s", myself.id)
        return was_replica

    def bump_epoch(self) -> tuple[bool, int]:
        is_bumped = self._topology.outrank_all()
        # A node that has not heard of this epoch would take the next slot with too low a one.
        self._bus.gossiper.announce(self._topology.others())
        return is_bumped, self._myself.epoch

    def set_epoch(self, epoch: int) -> None:
        if len(self._topology.members) > 1:
            raise CommandError(
                "ERR The user can assign a config epoch only when the node does not know any "
                "other node."
            )
        if self._myself.epoch:
            raise CommandError("ERR Node config epoch is already non-zero")
        self._myself.epoch = epoch
        self._topology.note_epoch(epoch)
        self.save()

    def save(self) -> None:
        self._topology.changed()

    # For tests.

    def ignore_packets(self, kind: int) -> None:
        self._bus.ignored_kind = kind

    def hang_up_on_ignored(self, wanted: bool) -> None:
        self._bus.hangs_up_on_ignored = wanted

    def drop_links(self, node_id: bytes | None, outbound: bool, inbound: bool) -> None:
        links = self._bus.links
        member = None if node_id is None else named(self._topology, node_id)
        for link in list(links.by_wire.values()):
            if member in (None, link.member) and (inbound if link.is_inbound else outbound):
                links.drop(link)

    def _require_replica(self) -> None:
        if not self._myself.is_replica:
            raise CommandError("ERR You should send CLUSTER FAILOVER to a replica")
