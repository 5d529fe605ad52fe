"""Where the commands and the workers meet the bus, without importing it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from keydbpy.cluster.listeners import Listeners
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_ENABLED
from keydbpy.engine.call import Call
from keydbpy.protocol.replies import CommandError

if TYPE_CHECKING:
    from keydbpy.cluster.local_node import LocalNode

NO_CLUSTER: Final = "ERR This instance has cluster support disabled"


class Cluster(Listeners):
    """Every server has one."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.enabled: Final = config[CLUSTER_ENABLED]
        self.local: LocalNode | None = None

    def require(self) -> None:
        if not self.enabled:
            raise CommandError(NO_CLUSTER)

    def node(self) -> LocalNode:
        if self.local is None:
            raise CommandError(NO_CLUSTER)
        return self.local

    # For a command that holds every lock. Each raises `CommandError`, or has changed the view.

    def migrate_slot(self, call: Call, slot: int, node_id: bytes) -> None:
        with self.node().changing(call) as operator:
            operator.slots.migrate(slot, node_id)

    def import_slot(self, call: Call, slot: int, node_id: bytes) -> None:
        with self.node().changing(call) as operator:
            operator.slots.import_(slot, node_id)

    def close_slot(self, call: Call, slot: int) -> None:
        with self.node().changing(call) as operator:
            operator.slots.close(slot)

    def assign_slot(self, call: Call, slot: int, node_id: bytes) -> None:
        has_keys = self.count_keys(call, slot) > 0
        with self.node().changing(call) as operator:
            operator.slots.assign(slot, node_id, has_keys)

    # From any thread. A node that has no link just now misses them.

    def publish(self, channel: bytes, message: bytes, sharded: bool) -> None:
        if self.local is not None:
            self.local.publish(channel, message, sharded)

    def send_note(self, node_id: str, note: bytes) -> None:
        if self.local is not None:
            self.local.send_note(node_id, note)
