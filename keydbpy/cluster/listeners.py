"""What the rest of a server sees of its cluster, and where it listens for changes."""

from collections.abc import Callable
from typing import Final

from keydbpy.cluster.view import UNKNOWN, View
from keydbpy.engine.call import Call


class Listeners:
    """`view` is replaced only with every lock held."""

    def __init__(self) -> None:
        self.view = UNKNOWN
        # With every lock held, after any change of role: the old view and the new.
        self.on_change: Final[list[Callable[[Call, View, View], None]]] = []
        # After those: the set of slots that another node has taken from this primary, and whose
        # keys are to be deleted.
        self.on_slots_lost: Final[list[Callable[[Call, int], None]]] = []
        # On the bus's thread, with no lock: a channel, another node's message, and whether the
        # channel is a shard's.
        self.on_message: Final[list[Callable[[bytes, bytes, bool], None]]] = []
        # Likewise: a node's id, and a note from it.
        self.on_note: Final[list[Callable[[str, bytes], None]]] = []

        # These are asked with every lock held.
        self.slots_with_keys: Callable[[Call], int] = lambda call: 0
        self.count_keys: Callable[[Call, int], int] = lambda call, slot: 0
        # Of a set of lost slots, those whose keys are to stay. They are marked as importing.
        self.keeps_lost: Callable[[Call, int], int] = lambda call, slots: 0

    def show(self, call: Call, view: View) -> None:
        """With every lock held."""
        old, self.view = self.view, view
        for listener in self.on_change:
            listener(call, old, view)
