"""What this node knows of one node of the cluster, which may be itself."""

from keydbpy.cluster import packets
from keydbpy.cluster.packets import Place
from keydbpy.cluster.view import Peer, Standing

# Replicas of replicas last only until their next packet.
_LONGEST_CHAIN = 4


class Member:
    def __init__(self, node_id: str, shard_id: str, place: Place, created_at: int) -> None:
        self.id = node_id
        self.shard_id = shard_id
        self.place = place
        self.hostname = ""
        self.name = ""
        self.created_at = created_at
        # Until it first answers, its id is made up.
        self.is_stranger = False
        # It is to be told to add this node, which it would not do for a mere ping.
        self.must_meet = False
        # Another node has answered at its address.
        self.lost_address = False
        self.takes_extensions = False
        self.never_takes_over = False

        self.is_replica = False
        # None for a primary, and for a replica whose primary is not known.
        self.primary: Member | None = None
        self.epoch = 0
        self.slots = 0
        self.offset = 0
        self.promoted_at = 0
        # When this node last voted to replace it, and the id of the replica that it chose.
        self.voted_at, self.voted_for = 0, ""
        # Left without a working replica, it is to be given one.
        self.deserves_replica = False

        # The oldest ping that it has not answered.
        self.asked_at = 0
        self.answered_at = 0
        self.heard_at = 0
        self.is_suspected = False
        # When a majority was found to suspect it.
        self.failed_at = 0
        # By id, when each voter last said that it suspects this member.
        self.reports: dict[str, int] = {}

    def __str__(self) -> str:
        return f"{self.id} ({self.name})"

    @property
    def is_voter(self) -> bool:
        return not self.is_replica and self.slots != 0

    @property
    def is_doubted(self) -> bool:
        return self.is_suspected or self.failed_at != 0

    @property
    def leader(self) -> "Member":
        """Whose slots it serves."""
        return self.primary or self

    @property
    def shard(self) -> str:
        """Redis refuses a `nodes.conf` in which a replica's differs from its primary's."""
        member = self
        for _ in range(_LONGEST_CHAIN):
            member = member.leader
        return member.shard_id

    def flags(self) -> int:
        return (
            (packets.REPLICA if self.is_replica else packets.PRIMARY)
            | packets.SUSPECTED * self.is_suspected
            | packets.FAILED * (self.failed_at != 0)
            | packets.NO_ADDRESS * self.lost_address
            | packets.NO_FAILOVER * self.never_takes_over
        )

    def standing(self) -> Standing:
        # Of a replica whose primary is not known, it is still known that it is a replica.
        primary = self.primary.id if self.primary else "-" * self.is_replica
        return Standing(self.shard, primary, self.failed_at != 0)

    def peer(self) -> Peer:
        return Peer(self.id, self.place.ip, self.place.port, self.place.tls_port, self.hostname)
