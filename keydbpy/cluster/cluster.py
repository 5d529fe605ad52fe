"""Where the commands and the workers meet the bus, without importing it."""

from collections.abc import Callable
from typing import Final

from keydbpy.cluster.view import UNKNOWN, View
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_ENABLED
from keydbpy.engine.call import Call
from keydbpy.protocol.replies import CommandError

NO_CLUSTER: Final = "ERR This instance has cluster support disabled"


class Cluster:
    """Every server has one. `view` is replaced only with every lock held."""

    def __init__(self, config: Config) -> None:
        self.enabled: Final = config[CLUSTER_ENABLED]
        self.view = UNKNOWN
        # With every lock held, after any change of role: the old view and the new.
        self.on_change: Final[list[Callable[[Call, View, View], None]]] = []
        # After those: the set of slots that another node has taken from this primary, and whose
        # keys are to be deleted.
        self.on_slots_lost: Final[list[Callable[[Call, int], None]]] = []
        # On the bus's thread, with no lock: a channel, another node's message, and whether the
        # channel is a shard's.
        self.on_message: Final[list[Callable[[bytes, bytes, bool], None]]] = []
        # Asked with every lock held, once the data is loaded: the set of slots that have keys.
        self.slots_with_keys: Callable[[Call], int] = lambda call: 0

    def require(self) -> None:
        if not self.enabled:
            raise CommandError(NO_CLUSTER)

    def show(self, call: Call, view: View) -> None:
        """With every lock held."""
        old, self.view = self.view, view
        for listener in self.on_change:
            listener(call, old, view)
