"""Ends a hold once this node owns the slot, and the other end says that it has none of it.

Closing the slot is not enough: `redis-cli --cluster fix` closes it first, and moves keys after.
The questions and answers are notes on the bus, which may be lost, late or repeated.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from struct import Struct
from typing import Final, NamedTuple

from keydbpy.cluster.cluster import Cluster
from keydbpy.cluster.view import View
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.keyspace.slot_holds import End, SlotHold
from keydbpy.slots.contents import Contents
from keydbpy.slots.holds import Holds
from keydbpy.slots.safeguard import Safeguard
from shards.routing import SLOTS, STRIPES

# A kind, a slot, and a number that the answer repeats.
_NOTE: Final = Struct(">cHQ")
_QUESTION: Final = b"?"
_NONE_HERE: Final = b"0"
_REPEAT_SECONDS: Final = 0.5
_MAX_NOTES: Final = SLOTS


class _Question(NamedTuple):
    number: int
    # By node, when it was last asked.
    asked: dict[str, float]
    answered: set[str]


def ends_of(hold: SlotHold, view: View) -> set[str]:
    """The primaries that may have the keys now. A node that was forgotten has none."""
    primaries = {node: standing for node, standing in view.roster.items() if not standing.primary}
    owners = {peer.id for peer in view.owned}
    ends = set()
    # So may this node's own replica, if it has taken over the shard's other slots.
    for end in (*hold.ends, End(view.myself.id, "")):
        now = view.roster.get(end.node)
        shards = {end.shard, now.shard} if now and not now.primary else {end.shard}
        named = (end.node, now.primary) if now else ()
        heirs = {node for node, it in primaries.items() if node in named or it.shard in shards}
        living = {node for node in heirs if node in owners or not primaries[node].has_failed}
        ends |= living or heirs
    return ends - {view.myself.id}


class Inquiry:
    """`step` belongs to one thread. A slot's question is put and withdrawn under its stripe."""

    def __init__(
        self,
        engine: Engine,
        cluster: Cluster,
        contents: Contents,
        holds: Holds,
        safeguard: Safeguard,
        wake: Callable[[], None],
    ) -> None:
        self._stored: Final = engine.slot_holds
        self._clock: Final = engine.clock
        self._cluster: Final = cluster
        self._contents: Final = contents
        self._holds: Final = holds
        self._safeguard: Final = safeguard
        self._wake: Final = wake
        self._notes: Final[deque[tuple[str, bytes]]] = deque(maxlen=_MAX_NOTES)
        self._questions: Final[dict[int, _Question]] = {}
        # Other nodes' questions, by node and slot: the number, and when to forget it.
        self._owed: Final[dict[tuple[str, int], tuple[int, float]]] = {}
        # So that an answer to the process before this one fits no question.
        self._last_number = engine.clock.now_us()

    def on_note(self, sender: str, note: bytes) -> None:
        if len(note) == _NOTE.size:
            self._notes.append((sender, note))
            self._wake()

    def follow(self, view: View) -> None:
        """With every lock held. An answer from before a slot was opened again says nothing."""
        for slot in [slot for slot in self._questions if not _is_closed_here(view, slot)]:
            self.withdraw(slot)

    def withdraw(self, slot: int) -> None:
        self._questions.pop(slot, None)

    def step(self, dispatcher: Dispatcher) -> None:
        self._read_notes()
        for slot in self._stored.all() if self._cluster.view.primary is None else ():
            is_stranded = _is_stranded(self._cluster.view, slot)
            dispatcher.try_unit(1 << slot % STRIPES, partial(self._review, slot))
            if is_stranded and self._stored.of(slot) is not None:
                dispatcher.exclusively(partial(self._reopen, slot))
        for node, slot in list(self._owed):
            dispatcher.try_unit(1 << slot % STRIPES, partial(self._answer, node, slot))

    def _read_notes(self) -> None:
        for _ in range(len(self._notes)):
            sender, note = self._notes.popleft()
            kind, slot, number = _NOTE.unpack(note)
            question = self._questions.get(slot)
            if kind == _QUESTION and slot < SLOTS:
                self._owed[sender, slot] = (number, self._clock.monotonic() + 2 * _REPEAT_SECONDS)
            elif kind == _NONE_HERE and question is not None and question.number == number:
                question.answered.add(sender)

    def _review(self, slot: int, call: Call) -> None:
        view, hold = self._cluster.view, self._stored.of(slot)
        if hold is None or call.status.is_held or not view.is_up:
            return
        if self._has_none(call, slot) or (
            _is_closed_here(view, slot) and self._ask(slot, ends_of(hold, view))
        ):
            self._holds.release(call, slot)

    def _reopen(self, slot: int, call: Call) -> None:
        """A failover forgets that a slot was open, and `fix` looks only at open ones."""
        view = self._cluster.view
        if _is_stranded(view, slot) and self._contents.count(call, slot):
            for owner in [peer for peer, slots in view.owned.items() if slots >> slot & 1]:
                self._cluster.import_slot(call, slot, owner.id.encode())

    def _ask(self, slot: int, ends: set[str]) -> bool:
        """Whether all have answered."""
        if slot not in self._questions:
            self._last_number += 1
            self._questions[slot] = _Question(self._last_number, {}, set())
        question, now = self._questions[slot], self._clock.monotonic()
        for node in sorted(ends - question.answered):
            if node not in question.asked or now >= question.asked[node] + _REPEAT_SECONDS:
                question.asked[node] = now
                self._cluster.send_note(node, _NOTE.pack(_QUESTION, slot, question.number))
        return ends <= question.answered

    def _answer(self, node: str, slot: int, call: Call) -> None:
        """Only once no restart or failover can bring the keys back."""
        number, until = self._owed[node, slot]
        if self._has_none(call, slot):
            note = _NOTE.pack(_NONE_HERE, slot, number)
            self._safeguard.when_safe(partial(self._send_unless, node, note))
        elif self._clock.monotonic() < until:
            return
        del self._owed[node, slot]

    def _send_unless(self, node: str, note: bytes, error: str) -> None:
        if not error:
            self._cluster.send_note(node, note)

    def _has_none(self, call: Call, slot: int) -> bool:
        """And can be given none."""
        view = self._cluster.view
        if not view.is_up or view.primary is not None or slot in view.importing:
            return False
        return not (view.own_slots >> slot & 1 or self._contents.count(call, slot))


def _is_stranded(view: View, slot: int) -> bool:
    """Whether any keys that this node has of it are out of everyone's sight."""
    if not view.is_up or view.primary is not None or slot in view.importing:
        return False
    return any(slots >> slot & 1 for peer, slots in view.owned.items() if peer != view.myself)


def _is_closed_here(view: View, slot: int) -> bool:
    is_open = slot in view.migrating or slot in view.importing
    return view.own_slots >> slot & 1 != 0 and not is_open
