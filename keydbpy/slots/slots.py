"""Where the commands meet this package, which a server outside a cluster does not import."""

from __future__ import annotations

from typing import TYPE_CHECKING

from keydbpy.cluster.cluster import NO_CLUSTER
from keydbpy.protocol.replies import CommandError

if TYPE_CHECKING:
    from keydbpy.slots.keeper import Keeper


class Slots:
    def __init__(self, keeper: Keeper | None) -> None:
        self._keeper = keeper

    def keeper(self) -> Keeper:
        if self._keeper is None:
            raise CommandError(NO_CLUSTER)
        return self._keeper
