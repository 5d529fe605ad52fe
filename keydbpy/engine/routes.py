"""In a cluster, the hash slots that need no second look."""

from collections.abc import Callable
from typing import Final, NamedTuple

from keydbpy.engine.call import Call
from keydbpy.engine.command import Command
from keydbpy.protocol.replies import ErrorReply
from shards.native import Counters

CROSS_SLOT: Final = "CROSSSLOT Keys in request don't hash to the same slot"
DOWN: Final = ErrorReply("CLUSTERDOWN The cluster is down")
DOWN_TO_WRITES: Final = ErrorReply("CLUSTERDOWN The cluster is down and only accepts read commands")
HELD_JOB: Final = ErrorReply("TRYAGAIN The job's hash slot is being moved between nodes")
# In place of a slot.
NO_SLOT: Final = -1
SEVERAL_SLOTS: Final = -2

# A slot's word is its number modulo this. All slots of a word are in one stripe, whose lock
# guards it.
_WORDS: Final = 512


class Request(NamedTuple):
    slot: int
    # One, unless it is a transaction.
    commands: list[tuple[Command, list[bytes]]]
    writes: bool
    asking: bool


class SlotSet:
    def __init__(self) -> None:
        self._words: Final = Counters(_WORDS)

    def has(self, slot: int) -> bool:
        return self._words.get(slot & (_WORDS - 1)) >> (slot >> 9) & 1 != 0

    def put(self, slot: int, present: bool) -> None:
        if present != self.has(slot):
            self._words.add(slot & (_WORDS - 1), (1 if present else -1) << (slot >> 9))


class Routes:
    """What it says of a slot changes only with that slot's stripe held."""

    def __init__(self) -> None:
        self.is_up = False
        # The slots that are this primary's alone, with the cluster up: their requests and their
        # jobs just run.
        self.settled: Final = SlotSet()
        # On a replica, with the cluster up: its primary's.
        self.mirrored: Final = SlotSet()
        # Asked about any other request, with its stripe held. None lets it run.
        self.judge: Callable[[Call, Request], ErrorReply | None] = lambda call, request: None
        # Told the slot and the name of a job that is due, and has to wait until that is settled.
        self.set_aside: Callable[[Call, int, bytes], None] = lambda call, slot, name: None
