"""How much of its shard's data this node has."""

import math
from typing import Final, Protocol

from keydbpy.cluster.member import Member


class Stream(Protocol):
    """What the bus needs to know of replication."""

    def offset(self) -> int: ...

    def source(self) -> str:
        """The id of the primary whose stream the offset counts. Empty until one has flowed."""

    def is_flowing(self) -> bool: ...

    def silence_ms(self) -> float:
        """How long ago that primary was last heard."""


class Progress:
    """A replica that has changed its primary has another's data and offset until it has synced."""

    def __init__(self, stream: Stream, myself: Member) -> None:
        self._stream: Final = stream
        self._myself: Final = myself

    def offset(self) -> int:
        """0 keeps clients from being sent to a replica, and ranks it last."""
        return self._stream.offset() if self._is_of_this_shard() else 0

    def silence_ms(self) -> float:
        return self._stream.silence_ms() if self._is_of_this_shard() else math.inf

    def has_reached(self, offset: int) -> bool:
        """Only on a live link are the two offsets known to count the same stream."""
        return self._is_of_this_shard() and self._stream.is_flowing() and self.offset() >= offset

    def _is_of_this_shard(self) -> bool:
        primary = self._myself.primary
        return primary is None or primary.id == self._stream.source()
