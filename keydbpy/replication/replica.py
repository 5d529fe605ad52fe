"""What a primary knows of one replica."""

from enum import Enum

from keydbpy.config.settings.replication import Address
from keydbpy.engine.client import Client


class Introduction:
    """What a client has said of itself with `REPLCONF`. An extension of that client."""

    def __init__(self) -> None:
        self.host = ""
        self.port = 0
        self.takes_end_mark = False
        self.takes_new_id = False
        self.is_keydbpy = False
        self.is_keydb = False
        self.wants_snapshot_only = False
        self.wants_keys = self.wants_functions = True
        # It asked with PSYNC. One that uses SYNC never reports its offset.
        self.acknowledges = False


class Stage(Enum):
    RECEIVING_SNAPSHOT = 1
    # The end of a snapshot is found only if nothing follows it, so the stream waits for an ACK.
    LOADING_SNAPSHOT = 2
    ONLINE = 3


class Replica:
    """Guarded by its feed's mutex. The feed bounds `held_bytes`."""

    def __init__(self, client: Client, stage: Stage, now: float) -> None:
        self.client_id = client.id
        self.link = client.link
        self.traits = client.extension(Introduction)
        host = self.traits.host or client.address.rpartition(":")[0].strip("[]")
        # Where it listens.
        self.address = Address(host, self.traits.port)
        self.stage = stage
        # Offsets in the stream: what it has applied, and what its AOF, if any, has synced.
        self.acknowledged = 0
        self.durable = -1
        self.last_heard = now
        self.held_bytes = 0
        self._held: list[bytes] = []

    def __str__(self) -> str:
        return str(self.address)

    @property
    def online(self) -> bool:
        return self.stage is Stage.ONLINE

    @property
    def reports(self) -> bool:
        return self.online and self.traits.acknowledges

    def send(self, data: bytes) -> None:
        if self.stage is Stage.ONLINE:
            self.link.push(data)
        elif not self.traits.wants_snapshot_only:
            self._held.append(data)
            self.held_bytes += len(data)

    def go_online(self) -> None:
        self.stage = Stage.ONLINE
        for data in self._held:
            self.link.push(data)
        self._held.clear()
        self.held_bytes = 0

    def lag(self, now: float) -> int:
        return int(now - self.last_heard)
