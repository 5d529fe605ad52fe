"""The nodes, their roles and slots, and the epochs: all that `nodes.conf` holds."""

from collections.abc import Iterator
from random import Random
from typing import Final

from keydbpy.cluster.member import Member
from keydbpy.cluster.packets import Place
from keydbpy.cluster.view import View
from keydbpy.log import log

MAX_MEMBERS: Final = 4096


def new_id(chance: Random) -> str:
    return chance.randbytes(20).hex()


def new_member(chance: Random, place: Place, now: int, node_id: str = "") -> Member:
    return Member(node_id or new_id(chance), new_id(chance), place, now)


class Topology:
    """No slot is in two members' `slots`, and a replica has none."""

    def __init__(self, myself: Member) -> None:
        self.myself: Final = myself
        self.members: Final = {myself.id: myself}
        self.current_epoch = 0
        self.last_vote_epoch = 0
        # By slot, the other end.
        self.migrating: Final[dict[int, Member]] = {}
        self.importing: Final[dict[int, Member]] = {}
        # Slots that their owner has stopped claiming. It keeps them, but anyone may take them.
        self.disowned = 0
        # Slots that other nodes have taken from this primary, whose keys are still here.
        self.lost = 0
        # Who took the last of them, and is to be followed once they are dealt with.
        self.heir: Member | None = None
        self.is_unsaved = True
        self.has_news = False
        # Moves whenever the cluster's health or the workers' view may have changed.
        self.version = 0

    def changed(self) -> None:
        """In a way that must be on disk before any other node hears of it."""
        self.is_unsaved = True
        self.version += 1

    def learned(self) -> None:
        """What gossip would teach again after a crash, and so is not worth a sync of its own."""
        self.has_news = True
        self.version += 1

    def known(self, node_id: str) -> Member | None:
        member = self.members.get(node_id)
        return None if member is None or member.is_stranger else member

    def others(self) -> list[Member]:
        """Those whose ids are known."""
        myself = self.myself
        return [one for one in self.members.values() if one is not myself and not one.is_stranger]

    def replicas_of(self, primary: Member) -> list[Member]:
        return [member for member in self.members.values() if member.primary is primary]

    def voters(self) -> list[Member]:
        return [member for member in self.members.values() if member.is_voter]

    def quorum(self) -> int:
        return len(self.voters()) // 2 + 1

    def owners_among(self, slots: int) -> Iterator[Member]:
        return (member for member in self.members.values() if member.slots & slots)

    def assigned(self) -> int:
        return sum([member.slots for member in self.members.values()])

    def view(self, is_up: bool) -> View:
        primary = self.myself.primary
        return View(
            self.myself.peer(),
            None if primary is None else primary.peer(),
            {member.peer(): member.slots for member in self.voters()},
            {slot: member.peer() for slot, member in self.migrating.items()},
            {slot: member.peer() for slot, member in self.importing.items()},
            is_up,
            {member.id: member.standing() for member in [self.myself, *self.others()]},
        )

    # Members.

    def add(self, member: Member) -> bool:
        """False if there is no room."""
        if len(self.members) >= MAX_MEMBERS:
            return False
        self.members[member.id] = member
        if not member.is_stranger:
            self.learned()
        return True

    def rename(self, member: Member, node_id: str) -> None:
        del self.members[member.id]
        member.id = node_id
        self.members[node_id] = member
        self.changed()

    def remove(self, member: Member) -> None:
        del self.members[member.id]
        if member.is_stranger:
            return
        self.release(member.slots)
        self._leave_primary(member)
        for other in self.members.values():
            other.reports.pop(member.id, None)
            if other.primary is member:
                other.shard_id, other.primary = member.shard_id, None
        for ends in (self.migrating, self.importing):
            for slot in [slot for slot, end in ends.items() if end is member]:
                del ends[slot]

    # Roles.

    def promote(self, member: Member) -> None:
        if member.is_replica:
            member.deserves_replica = member.primary is not None
            self._leave_primary(member)
            member.is_replica = False
            self.changed()

    def demote(self, member: Member, primary: Member | None) -> None:
        """With None, a member that is a replica already stays with its primary."""
        if not member.is_replica:
            if member.slots:
                self.release(member.slots)
            member.is_replica, member.deserves_replica = True, False
        elif primary in (None, member.primary):
            return
        if primary is not None:
            self._leave_primary(member)
            member.primary, member.shard_id = primary, primary.shard
            primary.deserves_replica = True
        if member is self.myself:
            self.close_slots()
            self.lost, self.heir = 0, None
            self.changed()
        else:
            self.learned()

    def follow(self, primary: Member, why: str) -> None:
        log.info("Becoming a replica of %s: %s", primary, why)
        self.demote(self.myself, primary)

    def _leave_primary(self, member: Member) -> None:
        primary = member.primary
        if primary is not None:
            member.shard_id, member.primary = member.shard, None
            if not self.replicas_of(primary):
                primary.deserves_replica = False

    # Slots.

    def assign(self, slots: int, owner: Member) -> None:
        if slots and not owner.slots and any(one.primary for one in self.members.values()):
            owner.deserves_replica = True
        self.release(slots)
        owner.slots |= slots

    def release(self, slots: int) -> None:
        for member in self.owners_among(slots):
            member.slots &= ~slots
        self.disowned &= ~slots
        self.changed()

    def close_slots(self) -> None:
        self.migrating.clear()
        self.importing.clear()

    # Epochs.

    def note_epoch(self, epoch: int) -> None:
        if epoch > self.current_epoch:
            self.current_epoch = epoch
            self.changed()

    def next_epoch(self) -> int:
        self.note_epoch(self.current_epoch + 1)
        return self.current_epoch

    def outrank_all(self) -> bool:
        """Take a new epoch without a vote, unless this node has the highest. Says if it did."""
        myself = self.myself
        if myself.epoch == self.current_epoch != 0:
            return False
        myself.epoch = self.next_epoch()
        log.info("This node's epoch is now %d", myself.epoch)
        return True
