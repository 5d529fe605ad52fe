"""A cluster as its clients see it: the reply to CLUSTER SHARDS, and redirects."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any, NamedTuple


class Address(NamedTuple):
    # A Unix socket has its path here, and no port.
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if self.port and ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    def beside(self, host: str, port: int) -> "Address":
        """Of a node that this one has named. With no host, it is reached as this one is."""
        own = self.host if self.port else "127.0.0.1"
        return Address(own if host in ("", "?") else host, port)

    def in_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a redis-py connection, with this address in place of theirs."""
        if not self.port:
            return dict(settings)
        of_unix = ("path", "connection_class") if "path" in settings else ()
        kept = {name: value for name, value in settings.items() if name not in of_unix}
        return kept | {"host": self.host, "port": self.port}


class Primary(NamedTuple):
    address: Address
    slots: int
    has_failed: bool


class Layout:
    def __init__(self, shards: list[Any], asked: Address, uses_tls: bool) -> None:
        """`shards` is in RESP2. Unlike CLUSTER SLOTS, it has a primary that awaits a first slot."""
        self.primaries: list[Primary] = []
        # Primaries and replicas that have not failed.
        self.working: list[Address] = []
        self._ranges: list[tuple[int, int, Address]] = []
        for shard in map(_by_name, shards):
            ends = list(map(int, shard[b"slots"]))
            ranges = list(zip(ends[::2], ends[1::2], strict=True))
            # A primary that has been replaced stays in its shard, as a failed one.
            for node in sorted(map(_by_name, shard[b"nodes"]), key=_has_failed):
                address = _address_of(node, asked, uses_tls)
                if address is None:
                    continue
                if not _has_failed(node):
                    self.working.append(address)
                if node[b"role"] == b"master" and (ranges or not _has_failed(node)):
                    slots = sum(last - first + 1 for first, last in ranges)
                    self.primaries.append(Primary(address, slots, _has_failed(node)))
                    self._ranges += [(first, last, address) for first, last in ranges]
                    ranges = []
        self.primaries.sort()
        self._ranges.sort()

    @property
    def has_slots(self) -> bool:
        """A node that has been taken out of its cluster knows of none."""
        return bool(self._ranges)

    def owner(self, slot: int) -> Address | None:
        after = bisect_right(self._ranges, slot, key=lambda run: run[0])
        if not after or self._ranges[after - 1][1] < slot:
            return None
        return self._ranges[after - 1][2]


def address_in(settings: Mapping[str, Any]) -> Address:
    """Given the arguments of a redis-py connection."""
    if "path" in settings:
        return Address(settings["path"], 0)
    return Address(settings.get("host", "localhost"), settings.get("port", 6379))


def is_cluster(hello: list[Any]) -> bool:
    """Given the reply to HELLO, which every user may send, even to a busy server."""
    return bool(_by_name(hello).get(b"mode") == b"cluster")


def _address_of(node: dict[bytes, Any], asked: Address, uses_tls: bool) -> Address | None:
    """A node that lacks the right kind of port gets its other, and so is seen not to answer."""
    ports = node.get(b"tls-port"), node.get(b"port")
    port = ports[not uses_tls] or ports[uses_tls]
    host = node[b"ip"] if node[b"endpoint"] == b"?" else node[b"endpoint"]
    return asked.beside(host.decode(errors="replace"), port) if port else None


def _has_failed(node: dict[bytes, Any]) -> bool:
    return node[b"health"] in (b"fail", b"failed")


def _by_name(flat: list[Any]) -> dict[bytes, Any]:
    return dict(zip(flat[::2], flat[1::2], strict=True))
