"""Describes connections, for `CLIENT LIST` and `INFO clients`."""

from keydbpy.engine.client import Client
from keydbpy.engine.command import DECLARED
from keydbpy.engine.engine import Engine
from keydbpy.observe.monitor import Monitors
from keydbpy.observe.tracking import Tracker, Tracking
from keydbpy.protocol.replies import CommandError, to_text
from keydbpy.protocol.words import quote
from keydbpy.pubsub.broker import Subscriptions

MAX_LABEL = 64 * 1024
BAD_NAME = "ERR Client names cannot contain spaces, newlines or special characters."

_VISIBLE = bytes(range(ord("!"), ord("~") + 1))


class Preferences:
    """What a client has said of itself."""

    def __init__(self) -> None:
        self.library = b""
        self.library_version = b""
        self.no_evict = False


def checked_label(label: bytes, error: str = BAD_NAME) -> bytes:
    """A label is one word of `CLIENT LIST`, so it must not be able to pass for more."""
    if label.translate(None, _VISIBLE):
        raise CommandError(error)
    if len(label) > MAX_LABEL:
        raise CommandError(f"ERR the value is longer than {MAX_LABEL} bytes")
    return label


def type_of(client: Client) -> str:
    return "pubsub" if client.kind == "normal" and client.subscriptions else client.kind


def is_blocked(client: Client) -> bool:
    return client.pending is not None or client.postponed


def memory_of(client: Client) -> int:
    """Its unserved input, queued transaction and unsent output."""
    transaction = client.transaction
    queued = transaction.size if transaction else 0
    return client.link.input_bytes() + client.link.output_bytes() + queued


def describe(engine: Engine, clients: list[Client]) -> bytes:
    """A line for each. Their workers run on, so a line may mix two moments."""
    command_names = [*DECLARED, "NULL"]
    lines = []
    for client in clients:
        fields = _fields(engine, client, command_names[client.last_command])
        lines.append(" ".join(f"{name}={value}" for name, value in fields.items()) + "\n")
    return "".join(lines).encode()


def summary(engine: Engine) -> dict[str, object]:
    clients = engine.clients()
    waits = [pending for client in clients if (pending := client.pending) is not None]
    places = engine.blocking.places()
    return {
        "connected_clients": sum(client.kind != "replica" for client in clients),
        "cluster_connections": 0,
        "client_recent_max_input_buffer": max((c.link.input_bytes() for c in clients), default=0),
        "client_recent_max_output_buffer": max((c.link.output_bytes() for c in clients), default=0),
        "blocked_clients": sum(map(is_blocked, clients)),
        "tracking_clients": engine.service(Tracking).client_count(),
        "clients_in_timeout_table": sum(pending.timeout_ms > 0 for pending in waits),
        "total_blocking_keys": len(places),
        "total_blocking_keys_on_nokey": sum(
            any(waiter.wake_on_removal for waiter in engine.blocking.waiters(db, key))
            for db, key in places
        ),
    }


def _fields(engine: Engine, client: Client, command_name: str) -> dict[str, object]:
    now = engine.clock.monotonic()
    preferences = client.existing_extension(Preferences) or Preferences()
    channels, patterns, shards = (client.existing_extension(Subscriptions) or Subscriptions()).names
    tracker = engine.service(Tracking).tracker_of(client)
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
        "flags": _flags(engine, client, tracker, preferences),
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
        "cmd": command_name,
        "user": quote(client.user.name)[1:-1],
        "redir": tracker.redirect if tracker else -1,
        "resp": client.protocol,
        "lib-name": to_text(preferences.library),
        "lib-ver": to_text(preferences.library_version),
    }


def _flags(
    engine: Engine, client: Client, tracker: Tracker | None, preferences: Preferences
) -> str:
    states = {
        "O": client in engine.service(Monitors),
        "S": client.kind == "replica",
        "M": client.kind == "master",
        "P": client.subscriptions,
        "x": client.transaction,
        "b": is_blocked(client),
        "t": tracker,
        "R": tracker and tracker.redirect_broken,
        "B": tracker and tracker.broadcast,
        "d": client.watch_broken,
        "U": client.address.startswith("/"),
        "e": preferences.no_evict,
        "T": client.no_touch,
    }
    return "".join(letter for letter, holds in states.items() if holds) or "N"
