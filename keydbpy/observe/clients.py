"""Describes connections, for `CLIENT LIST` and `INFO clients`."""

from collections import deque

from keydbpy.engine.client import Client
from keydbpy.engine.command import BY_INDEX
from keydbpy.engine.engine import Engine
from keydbpy.observe.monitor import Monitors
from keydbpy.observe.tracking import Tracker, Tracking
from keydbpy.protocol.replies import CommandError, to_text
from keydbpy.protocol.words import quote
from keydbpy.pubsub.broker import Subscriptions

MAX_LABEL = 64 * 1024
BAD_NAME = "ERR Client names cannot contain spaces, newlines or special characters."

_WEIGHED_AT_ONCE = 128
# Eight seconds, as in Redis.
_RECENT_TICKS = 80
_VISIBLE = bytes(range(ord("!"), ord("~") + 1))


class Preferences:
    """What a client has said of itself."""

    def __init__(self) -> None:
        self.library = b""
        self.library_version = b""
        self.no_evict = False
        self.follows_redirects = False


def preferences_of(client: Client) -> Preferences:
    """To read, from any thread."""
    return client.existing_extension(Preferences) or Preferences()


def checked_label(label: bytes, error: str = BAD_NAME) -> bytes:
    """A label is one word of `CLIENT LIST`, so it must not be able to pass for more."""
    if label.translate(None, _VISIBLE):
        raise CommandError(error)
    if len(label) > MAX_LABEL:
        raise CommandError(f"ERR the value is longer than {MAX_LABEL} bytes")
    return label


def type_of(client: Client) -> str:
    return "pubsub" if client.kind == "normal" and client.subscriptions else client.kind


def memory_of(client: Client) -> int:
    """Its unserved input, queued transaction and unsent output."""
    transaction = client.transaction
    queued = transaction.size if transaction else 0
    return client.link.input_bytes() + client.link.output_bytes() + queued


class Describer:
    def __init__(self, engine: Engine, tracking: Tracking, monitors: Monitors) -> None:
        self._engine = engine
        self._tracking = tracking
        self._monitors = monitors

    def line(self, client: Client) -> bytes:
        """Its worker runs on, so a line may mix two moments."""
        tracker = self._tracking.tracker_of(client)
        fields = _fields(client, tracker, self.flags(client), self._engine.clock.monotonic())
        return " ".join(f"{name}={value}" for name, value in fields.items()).encode()

    def flags(self, client: Client) -> str:
        blocked = client.pending is not None or client in self._engine.clients.postponed
        return _flags(client, self._tracking.tracker_of(client), client in self._monitors, blocked)

    def lines(self, clients: list[Client]) -> bytes:
        return b"".join(self.line(client) + b"\n" for client in clients)


class Census:
    """What `INFO` says of clients, at a cost that does not grow with their number."""

    def __init__(self, engine: Engine, tracking: Tracking) -> None:
        self._engine = engine
        self._tracking = tracking
        self._peaks: deque[tuple[int, int]] = deque(maxlen=_RECENT_TICKS)
        # A crowd is weighed in rounds: those still to come, the sum so far, and the last sum.
        self._unweighed: list[Client] = []
        self._weight_so_far = 0
        self._weight = 0

    def sample(self) -> None:
        self._peaks.append(self._latest_peaks())
        for stats in self._engine.stats:
            stats.largest_input = stats.largest_output = 0
        if self._unweighed or self._engine.clients.count() > _WEIGHED_AT_ONCE:
            self._weigh_some()

    def memory(self) -> dict[str, object]:
        clients = self._engine.clients
        is_crowd = clients.count() > _WEIGHED_AT_ONCE
        return {
            "mem_clients_slaves": sum(map(memory_of, clients.replicas.copy())),
            "mem_clients_normal": self._weight if is_crowd else _weight_of(clients.all()),
        }

    def info(self) -> dict[str, object]:
        clients, blocking = self._engine.clients, self._engine.blocking
        inputs, outputs = zip(*self._peaks.copy(), self._latest_peaks(), strict=True)
        return {
            "connected_clients": clients.count() - len(clients.replicas),
            "cluster_connections": 0,
            "client_recent_max_input_buffer": max(inputs),
            "client_recent_max_output_buffer": max(outputs),
            "blocked_clients": len(blocking.suspended) + len(clients.postponed),
            "tracking_clients": self._tracking.client_count(),
            "clients_in_timeout_table": len(blocking.timed),
            "total_blocking_keys": blocking.count,
            "total_blocking_keys_on_nokey": blocking.count_for_removal,
        }

    def _weigh_some(self) -> None:
        waiting = self._unweighed or self._engine.clients.all()
        self._weight_so_far += _weight_of(waiting[-_WEIGHED_AT_ONCE:])
        del waiting[-_WEIGHED_AT_ONCE:]
        self._unweighed = waiting
        if not waiting:
            self._weight, self._weight_so_far = self._weight_so_far, 0

    def _latest_peaks(self) -> tuple[int, int]:
        threads = self._engine.stats
        return max(s.largest_input for s in threads), max(s.largest_output for s in threads)


def _weight_of(clients: list[Client]) -> int:
    return sum(memory_of(client) for client in clients if client.kind != "replica")


def _fields(client: Client, tracker: Tracker | None, flags: str, now: float) -> dict[str, object]:
    preferences = preferences_of(client)
    channels, patterns, shards = (client.existing_extension(Subscriptions) or Subscriptions()).names
    transaction = client.transaction
    unsent = client.link.output_bytes()
    return {
        "id": client.id,
        "addr": client.address,
        "laddr": client.local_address,
        "fd": client.fd,
        "name": to_text(client.name),
        "age": int(now - client.created),
        "idle": int(now - client.last_active),
        "flags": flags,
        **({"capa": "r"} if preferences.follows_redirects else {}),
        "db": client.db,
        "sub": len(channels),
        "psub": len(patterns),
        "ssub": len(shards),
        "multi": len(transaction.queued) if transaction else -1,
        "qbuf": client.link.input_bytes(),
        # Redis's spare and fixed buffers have no counterpart here: all output is in `omem`.
        "qbuf-free": 0,
        "argv-mem": 0,
        "multi-mem": transaction.size if transaction else 0,
        "rbs": 0,
        "rbp": 0,
        "obl": 0,
        "oll": int(unsent > 0),
        "omem": unsent,
        "tot-mem": memory_of(client),
        "events": "rw" if unsent else "r",
        "cmd": "NULL" if client.last_command < 0 else BY_INDEX[client.last_command].name,
        "user": quote(client.user.name)[1:-1],
        "redir": tracker.redirect if tracker else -1,
        "resp": client.protocol,
        "lib-name": to_text(preferences.library),
        "lib-ver": to_text(preferences.library_version),
    }


def _flags(client: Client, tracker: Tracker | None, monitors: bool, blocked: bool) -> str:
    preferences = preferences_of(client)
    states = {
        "O": monitors,
        "S": client.kind == "replica",
        "M": client.kind == "master",
        "P": client.subscriptions,
        "x": client.transaction,
        "b": blocked,
        "t": tracker,
        "R": tracker and tracker.redirect_broken,
        "B": tracker and tracker.broadcast,
        "d": client.watch_broken,
        "U": client.address.startswith("/"),
        "r": client.reads_here,
        "e": preferences.no_evict,
        "T": client.no_touch,
        "I": client.importing,
    }
    return "".join(letter for letter, holds in states.items() if holds) or "N"
