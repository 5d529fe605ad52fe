"""`nodes.conf` on a disk. A crash leaves the old file or the new one, whole."""

import os
from contextlib import closing
from random import Random
from typing import Final

from keydbpy.cluster.nodes_parser import parse
from keydbpy.cluster.packets import Place
from keydbpy.cluster.topology import Topology, new_member
from keydbpy.config.files import ConfigError
from keydbpy.log import log
from keydbpy.persistence.disk import Disk, reason

_MAX_SIZE: Final = 2**24


class NodesFile:
    def __init__(self, disk: Disk, path: str) -> None:
        self.path: Final = path
        self._disk: Final = disk

    def load(self, tls_first: bool, now: int, chance: Random) -> Topology:
        """With no file, or an empty one, the node is new. Raises `ConfigError`."""
        try:
            text = self._read()
            if text.strip():
                topology = parse(text, tls_first, now, chance)
                log.info("This is node %s of a cluster", topology.myself.id)
                return topology
        except OSError as error:
            raise ConfigError(f"cannot read {self.path!r}: {reason(error)}") from None
        except ValueError as error:
            raise ConfigError(
                f"cannot use the cluster-config-file {self.path!r}: {error}"
            ) from None
        myself = new_member(chance, Place(), now)
        log.info("This is a new node of a cluster, with the id %s", myself.id)
        return Topology(myself)

    def save(self, text: str) -> None:
        """Raises `OSError`."""
        draft = f"{self.path}.tmp"
        with closing(self._disk.create(draft)) as file:
            file.write(0, text.encode())
            file.sync()
        self._disk.rename(draft, self.path)
        self._disk.sync_directory(os.path.dirname(self.path) or ".")

    def _read(self) -> str:
        if not self._disk.exists(self.path):
            return ""
        with closing(self._disk.open(self.path)) as file:
            if file.size() > _MAX_SIZE:
                raise ValueError("it is too large to be one")
            return file.read(0, file.size()).decode("utf-8-sig", "replace")
