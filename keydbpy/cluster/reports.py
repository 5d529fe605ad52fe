"""The replies that describe a cluster, as Redis 7.2 gives them."""

from collections import Counter
from typing import Final

from keydbpy.cluster.bus import Bus
from keydbpy.cluster.member import Member
from keydbpy.cluster.packets import Kind
from keydbpy.cluster.slot_orders import named
from keydbpy.cluster.view import ranges_in
from keydbpy.config.settings.cluster import CLUSTER_PREFERRED_ENDPOINT_TYPE
from keydbpy.protocol.replies import CommandError, Reply


class Reports:
    def __init__(self, bus: Bus) -> None:
        self._bus: Final = bus
        self._topology: Final = bus.topology

    def own_id(self) -> str:
        return self._topology.myself.id

    def own_shard(self) -> str:
        return self._topology.myself.shard

    def info(self, is_served: bool) -> dict[str, object]:
        """`is_served` is whether the workers take the cluster to be up."""
        topology, links = self._topology, self._bus.links
        voters = topology.voters()
        assigned = topology.assigned().bit_count()
        suspected = sum([voter.slots.bit_count() for voter in voters if voter.is_suspected])
        failed = sum([voter.slots.bit_count() for voter in voters if voter.failed_at])
        return {
            "cluster_state": "ok" if is_served and self._bus.health.is_up else "fail",
            "cluster_slots_assigned": assigned,
            "cluster_slots_ok": assigned - suspected - failed,
            "cluster_slots_pfail": suspected,
            "cluster_slots_fail": failed,
            "cluster_known_nodes": len(topology.members),
            "cluster_size": len(voters),
            "cluster_current_epoch": topology.current_epoch,
            "cluster_my_epoch": topology.myself.leader.epoch,
            **_packet_counts(links.sent, "sent"),
            **_packet_counts(links.received, "received"),
            "total_cluster_links_buffer_limit_exceeded": links.overflows,
        }

    def nodes(self, uses_tls: bool) -> str:
        line = self._bus.lines.for_client
        return "".join(
            [f"{line(member, uses_tls)}\n" for member in self._topology.members.values()]
        )

    def replicas(self, node_id: bytes, uses_tls: bool) -> Reply:
        primary = named(self._topology, node_id)
        if primary.is_replica:
            raise CommandError("ERR The specified node is not a master")
        replicas = self._topology.replicas_of(primary)
        return [self._bus.lines.for_client(replica, uses_tls) for replica in replicas]

    def failure_reports(self, node_id: bytes) -> int:
        return self._bus.failures.count_reports(named(self._topology, node_id))

    def slots(self, uses_tls: bool) -> Reply:
        servers = {voter: [self._server(voter, uses_tls)] for voter in self._topology.voters()}
        # In order of id, so that every node gives the same reply.
        for _, member in sorted(self._topology.members.items()):
            if member.primary in servers and self._health(member) == "online":
                servers[member.leader].append(self._server(member, uses_tls))
        runs = {run: servers[voter] for voter in servers for run in ranges_in(voter.slots)}
        return [[*run, *runs[run]] for run in sorted(runs)]

    def shards(self) -> Reply:
        shards: dict[str, list[Member]] = {}
        for member in [self._topology.myself, *self._topology.others()]:
            shards.setdefault(member.shard, []).append(member)
        return [
            {
                "slots": [
                    end for run in ranges_in(sum([one.slots for one in members])) for end in run
                ],
                "nodes": [self._details(member) for member in members],
            }
            for members in shards.values()
        ]

    def links(self) -> Reply:
        return [
            {
                "direction": "from" if link.is_inbound else "to",
                "node": link.member.id,
                "create-time": self._bus.timing.unix(link.created_at),
                "events": "r" * link.is_connected + "w" * (link.wire.unsent() > 0),
                "send-buffer-allocated": link.wire.unsent(),
                "send-buffer-used": link.wire.unsent(),
            }
            for link in self._bus.links.by_wire.values()
            if link.member is not None
        ]

    def _offset(self, member: Member) -> int:
        return self._bus.progress.offset() if member is self._topology.myself else member.offset

    def _health(self, member: Member) -> str:
        if member.failed_at:
            return "fail"
        return "loading" if member.is_replica and not self._offset(member) else "online"

    def _server(self, member: Member, uses_tls: bool) -> Reply:
        peer, kind = member.peer(), self._bus.config[CLUSTER_PREFERRED_ENDPOINT_TYPE]
        other_names = {} if kind == "ip" else {"ip": peer.ip}
        if peer.hostname and kind != "hostname":
            other_names["hostname"] = peer.hostname
        endpoint = None if kind == "unknown-endpoint" else peer.endpoint(kind)
        return [endpoint, peer.client_port(uses_tls), peer.id, other_names]

    def _details(self, member: Member) -> Reply:
        peer = member.peer()
        return {
            "id": peer.id,
            **({"port": peer.port} if peer.port else {}),
            **({"tls-port": peer.tls_port} if peer.tls_port else {}),
            "ip": peer.ip,
            "endpoint": peer.endpoint(self._bus.config[CLUSTER_PREFERRED_ENDPOINT_TYPE]),
            **({"hostname": peer.hostname} if peer.hostname else {}),
            "role": "replica" if member.is_replica else "master",
            "replication-offset": self._offset(member),
            "health": self._health(member),
        }


def _packet_counts(counts: Counter[int], way: str) -> dict[str, int]:
    words = {kind: kind.name.lower().replace("_", "-") for kind in Kind if counts[kind]}
    by_kind = {f"cluster_stats_messages_{word}_{way}": counts[kind] for kind, word in words.items()}
    return by_kind | {f"cluster_stats_messages_{way}": counts.total()}
