"""Sends simulated nodes what `redis-cli --cluster` would, for one slot."""

from keydbpy.protocol.replies import ErrorReply
from tests.simulation.nodes import Session

BATCH = 3
TIMEOUT_MS = 1000


class Refused(Exception):
    pass


class Resharder:
    """Its methods raise `Refused` or `NoAnswer` where the tool would give up."""

    def __init__(self, world, slot):
        self._world, self._slot = world, slot

    def move(self, source, target):
        self._set(target, "IMPORTING", source)
        self._set(source, "MIGRATING", target)
        self._move_keys(source, target)
        self._announce(target, [target, source])

    def fix(self):
        """Returns whether there was anything to do."""
        try:
            return self._fix_if_open()
        except Refused:
            primaries = self._world.primaries()
            if not any(node.owns(self._slot) for node in primaries):
                self._take(max(primaries, key=self._count))
            raise

    def _fix_if_open(self):
        slot, primaries = self._slot, self._world.primaries()
        migrating = [node for node in primaries if slot in node.view.migrating]
        importing = [node for node in primaries if slot in node.view.importing]
        if not (migrating or importing):
            return False
        counts = {node: self._count(node) for node in primaries}
        owners = [node for node in primaries if node.owns(slot) or counts[node]]
        owner = owners[0] if len(owners) == 1 else self._elect(counts)
        others = [node for node in owners if node is not owner]
        for node in others:
            self._ask(node, "CLUSTER", "DELSLOTS", slot, ignoring=b"already unassigned")
            self._set(node, "NODE", owner)
            self._set(node, "IMPORTING", owner)
        if len(owners) != 1:
            migrating = [node for node in migrating if node not in (owner, *others)]
            importing = [node for node in importing if node not in (owner, *others)] + others
        if len(migrating) == len(importing) == 1:
            self.move(*migrating, *importing)
        elif migrating:
            for node in migrating + importing:
                self._set(node, "STABLE")
        else:
            for node in [node for node in importing if node is not owner]:
                self._move_keys(node, owner)
                self._set(node, "STABLE")
            for node in [node for node in primaries if node is not owner]:
                self._set(node, "NODE", owner)
        return True

    def _elect(self, counts):
        owner = max(counts, key=counts.get)
        self._set(owner, "STABLE")
        self._take(owner)
        return owner

    def _take(self, owner):
        self._world.before("take the slot")
        session = Session(owner)
        session.ask("MULTI")
        for words in (["DELSLOTS", self._slot], ["ADDSLOTS", self._slot], ["BUMPEPOCH"]):
            session.ask("CLUSTER", *words)
        session.ask("EXEC")

    def _count(self, node):
        return self._ask(node, "CLUSTER", "COUNTKEYSINSLOT", self._slot)

    def _move_keys(self, source, target):
        while keys := self._ask(source, "CLUSTER", "GETKEYSINSLOT", self._slot, 100):
            # Their order depends on the process's hash seed.
            batch = self._world.chance.sample(sorted(keys), min(len(keys), BATCH))
            words = ["MIGRATE", "127.0.0.1", target.port, "", 0, TIMEOUT_MS, "KEYS", *batch]
            self._ask(source, *words)

    def _announce(self, owner, first):
        for node in dict.fromkeys([*first, *self._world.primaries()]):
            self._set(node, "NODE", owner)

    def _set(self, node, state, other=None):
        self._ask(node, "CLUSTER", "SETSLOT", self._slot, state, *([other.id] if other else []))

    def _ask(self, node, *words, ignoring=None):
        if words[1] not in ("GETKEYSINSLOT", "COUNTKEYSINSLOT"):
            self._world.before(words[3] if words[1] == "SETSLOT" else words[words[0] == "CLUSTER"])
        reply = node.ask(*words)
        if isinstance(reply, ErrorReply) and not (ignoring and ignoring in reply.text):
            raise Refused(f"{node}: {reply.text.decode()}")
        return reply
