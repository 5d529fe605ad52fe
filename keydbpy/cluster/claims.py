"""Who owns a slot: of two claims, the one with the higher epoch."""

from typing import Final

from keydbpy.cluster.member import Member
from keydbpy.cluster.messenger import Messenger
from keydbpy.cluster.packets import Claim, Header, Kind
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology
from keydbpy.cluster.view import slots_in
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_ALLOW_REPLICA_MIGRATION

_SUCCEEDED: Final = "it has taken the last slots of this shard"


class Claims:
    def __init__(
        self, topology: Topology, messenger: Messenger, timing: Timing, config: Config
    ) -> None:
        self._topology: Final = topology
        self._messenger: Final = messenger
        self._timing: Final = timing
        self._config: Final = config

    def hear(self, sender: Member, header: Header) -> None:
        """Take in the role and slots that a ping or its answer gives for its sender."""
        if not header.primary:
            self._hear_from_primary(sender, header)
        elif not self._predates_promotion(sender, header):
            self._hear_from_replica(sender, header)
        if header.slots != sender.leader.slots:
            self.correct(sender, header)

    def hear_update(self, claim: Claim) -> None:
        """Another node's word for what a third one owns."""
        owner = self._topology.known(claim.id)
        if owner and owner is not self._topology.myself and claim.epoch > owner.epoch:
            self._weigh(owner, claim.epoch, claim.slots)

    def correct(self, sender: Member, header: Header) -> bool:
        """Tell the sender of any newer owner of the slots in its header. Says if there is one."""
        topology = self._topology
        newer = [
            owner
            for owner in topology.owners_among(header.slots & ~topology.disowned)
            if owner.epoch > header.config_epoch and owner is not sender
        ]
        for owner in newer:
            claim = Claim(owner.id, owner.epoch, owner.slots & ~topology.disowned)
            self._messenger.tell([sender], Kind.UPDATE, claim)
        return len(newer) > 0

    def shed(self, lost: int, kept: int) -> int:
        """The keys of some lost slots are to stay. Returns the slots whose keys are to go."""
        topology = self._topology
        lost &= topology.lost
        topology.lost &= ~lost
        lost &= ~topology.myself.slots
        # A successor has its own copy of them.
        for owner in topology.owners_among(lost & kept):
            kept &= ~owner.slots if owner.shard == topology.myself.shard else -1
        for owner in topology.owners_among(lost & kept):
            for slot in slots_in(lost & kept & owner.slots):
                topology.migrating.pop(slot, None)
                topology.importing[slot] = owner
            topology.heir = None
            topology.changed()
        heir = topology.heir
        if heir is not None and not topology.lost:
            topology.heir = None
            if heir.is_voter and not topology.myself.slots:
                topology.follow(heir, _SUCCEEDED)
                return 0
        return lost & ~kept

    def _hear_from_primary(self, sender: Member, header: Header) -> None:
        topology, myself = self._topology, self._topology.myself
        self._weigh(sender, header.config_epoch, header.slots)
        if header.config_epoch == myself.epoch and not myself.is_replica and myself.id < sender.id:
            # Neither could win a slot from the other, so the smaller id moves on.
            myself.epoch = topology.next_epoch()

    def _predates_promotion(self, sender: Member, header: Header) -> bool:
        """A node's two links deliver independently, so its packets can overtake each other."""
        is_new = self._timing.since(sender.promoted_at) <= self._timing.node_timeout
        return is_new and sender.is_voter and header.config_epoch < sender.epoch

    def _hear_from_replica(self, sender: Member, header: Header) -> None:
        topology, myself = self._topology, self._topology.myself
        primary = topology.known(header.primary)
        if primary is sender:
            return
        if primary is not None and sender.slots and header.config_epoch > sender.epoch:
            # It tells of its successor before that does. Its slots are not left without an owner.
            self.hear_update(Claim(primary.id, header.config_epoch, header.slots))
        topology.demote(sender, primary)
        if myself.primary is sender and primary is not None and primary is not myself:
            topology.follow(primary, "its primary follows that node")

    def _weigh(self, claimant: Member, epoch: int, slots: int) -> None:
        topology = self._topology
        if claimant.is_replica:
            topology.promote(claimant)
            claimant.promoted_at = self._timing.now
        if epoch > claimant.epoch:
            claimant.epoch = epoch
            topology.note_epoch(epoch)
            if claimant.slots:
                topology.changed()
            else:
                topology.learned()
        if slots == claimant.slots and not topology.disowned:
            return
        topology.disowned = topology.disowned & ~claimant.slots | claimant.slots & ~slots
        won = slots & ~claimant.slots
        # The administrator settles who gets these. A failover in their owner's shard still counts.
        reserved = sum([1 << slot for slot in topology.importing])
        for owner in topology.owners_among(won):
            if owner.epoch >= epoch:
                won &= ~owner.slots | topology.disowned
            if owner.shard == claimant.shard:
                reserved &= ~owner.slots
        won &= ~reserved
        if won:
            self._hand_over(won, claimant, slots)

    def _hand_over(self, won: int, claimant: Member, claimed: int) -> None:
        topology, myself = self._topology, self._topology.myself
        taken_from_shard = won & myself.leader.slots
        topology.lost |= won & myself.slots
        topology.assign(won, claimant)
        is_successor = taken_from_shard == claimed or claimant.shard == myself.shard
        may_follow = is_successor or self._config[CLUSTER_ALLOW_REPLICA_MIGRATION]
        if not taken_from_shard or myself.leader.slots or not may_follow:
            return
        if myself.is_replica or claimant.shard == myself.shard:
            topology.follow(claimant, _SUCCEEDED)
        else:
            topology.heir = claimant
