"""The bus's own thread and its network. It may wait for the disk, but never for a script."""

import socket
import ssl
from collections import deque
from collections.abc import Callable
from functools import partial
from threading import Thread
from typing import Final

from keydbpy.cluster.links import Wire
from keydbpy.cluster.local_node import LocalNode
from keydbpy.cluster.pulse import Pulse
from keydbpy.cluster.sockets import SocketWire
from keydbpy.cluster.timing import TICK_MS
from keydbpy.cluster.vigil import Vigil
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import TLS_CLUSTER
from keydbpy.connections import tls
from keydbpy.log import Throttle, log
from shards.clock import Clock
from shards.loop import Endpoint, Loop, run_guarded
from shards.poller import READABLE

_ACCEPTS_PER_TURN: Final = 256
# Writes are paused while a manual failover waits for its replica, so that is watched closely.
_HANDOVER_POLL_SECONDS: Final = 0.002
_JOIN_SECONDS: Final = 1.0


class BusThread:
    def __init__(self, clock: Clock, config: Config, admits: Callable[[str], bool]) -> None:
        """`admits` is given the address of each node that dials this one."""
        self.loop = Loop(clock)
        self._config: Final = config
        self._admits: Final = admits
        self._thread: Thread | None = None
        self._node: LocalNode
        self._listeners: list[_Listener] = []
        self._contexts: tuple[ssl.SSLContext, ssl.SSLContext] | None = None
        # Holds a wire once for each packet that is queued on it, so their bound is its bound.
        self._to_tend: Final[deque[SocketWire]] = deque()
        self._is_awake = True
        self._complaints: Final = Throttle(5, 60.0)

    def load_certificates(self) -> None:
        """New links use them. Raises `ValueError`, and then the old ones stay."""
        config = self._config
        if config[TLS_CLUSTER]:
            self._contexts = tls.client_context(config), tls.server_context(config, "yes")
        else:
            self._contexts = None

    def start(
        self, node: LocalNode, listeners: list[socket.socket], pulse: Pulse, vigil: Vigil
    ) -> None:
        self._node = node
        self._listeners = [_Listener(listener, self._accept) for listener in listeners]
        self._thread = Thread(
            target=self._run, args=(pulse, vigil), name="cluster-bus", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self.loop.stop()
        if self._thread is not None:
            self._thread.join(_JOIN_SECONDS)

    # For the bus, on any thread.

    def dial(self, host: str, port: int) -> Wire:
        wire = SocketWire(self, self._contexts and self._contexts[0], is_inbound=False)
        self.loop.post(partial(self._connect, wire, host, port))
        return wire

    def wake(self, wire: SocketWire) -> None:
        self._to_tend.append(wire)
        if not self._is_awake:
            self._is_awake = True
            self.loop.post(_nothing)

    # For the wires.

    def connected(self, wire: Wire) -> None:
        with self._node.driving() as bus:
            bus.connected(wire)

    def received(self, wire: Wire, data: bytes) -> None:
        self._node.receive(wire, data)

    def lost(self, wire: Wire) -> None:
        with self._node.driving() as bus:
            bus.lost(wire)

    def _run(self, pulse: Pulse, vigil: Vigil) -> None:
        loop, tick_at, wait = self.loop, 0.0, 0.0
        while not loop.stopping:
            loop.turn(wait)
            self._is_awake = True
            # After the reads, so that a thread that was held up blames no other node for it.
            is_ticking = loop.turn_started >= tick_at
            if is_ticking:
                tick_at = loop.turn_started + TICK_MS / 1000
                run_guarded(partial(self._tick, vigil))
            is_handing_over = self._finish_turn()
            if is_ticking:
                pulse.tick()
            wait = max(tick_at - loop.clock.monotonic(), 0.0)
            wait = min(wait, _HANDOVER_POLL_SECONDS) if is_handing_over else wait

    def _tick(self, vigil: Vigil) -> None:
        for listener in self._listeners:
            self.loop.watch(listener, READABLE)
        self._node.tick()
        with self._node.driving() as bus:
            vigil.tick(bus)

    def _finish_turn(self) -> bool:
        try:
            is_handing_over = self._node.settle()
            # Said first, so that a wire that comes too late for this round wakes the loop.
            self._is_awake = False
            wires = [self._to_tend.popleft() for _ in range(len(self._to_tend))]
            for wire in dict.fromkeys(wires):
                run_guarded(wire.tend)
        except Exception:
            if self._complaints.allows(self.loop.turn_started):
                log.exception("internal error on the cluster bus")
            return False
        return is_handing_over

    def _connect(self, wire: SocketWire, host: str, port: int) -> None:
        try:
            family, address = _resolve(host, port, socket.AI_NUMERICHOST)
        except OSError:
            Thread(target=self._look_up, args=(wire, host, port), daemon=True).start()
        else:
            wire.connect(family, address)

    def _look_up(self, wire: SocketWire, host: str, port: int) -> None:
        """A node may announce a name as its address, and a resolver may take seconds."""
        try:
            self.loop.post(partial(wire.connect, *_resolve(host, port, 0)))
        except OSError as error:
            self.loop.post(partial(wire.fail, OSError(str(error))))

    def _accept(self, listener: "_Listener") -> None:
        for _ in range(_ACCEPTS_PER_TURN):
            try:
                sock, (ip, *_) = listener.socket.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError as error:
                self._complain(f"Accepting a link of the cluster bus: {error.strerror}")
                # Until the next tick.
                self.loop.watch(listener, 0)
                return
            if not self._admits(ip):
                self._complain(f"Refusing a bus link from {ip}: see protected-mode")
                sock.close()
                continue
            wire = SocketWire(self, self._contexts and self._contexts[1], is_inbound=True)
            with self._node.driving() as bus:
                bus.accepted(wire)
            wire.adopt(sock)

    def _complain(self, line: str) -> None:
        if self._complaints.allows(self.loop.turn_started):
            log.warning("%s", line)


class _Listener(Endpoint):
    def __init__(self, sock: socket.socket, accept: Callable[["_Listener"], None]) -> None:
        super().__init__(sock.fileno())
        self.socket = sock
        self._accept = accept

    def on_ready(self, events: int) -> None:
        self._accept(self)

    def on_fault(self) -> None:
        """It goes on listening."""


def _resolve(host: str, port: int, flags: int) -> tuple[int, tuple[object, ...]]:
    # As bytes, so that a malformed name is the resolver's error and not the IDNA codec's.
    places = socket.getaddrinfo(host.encode(), port, type=socket.SOCK_STREAM, flags=flags)
    # A name such as `localhost` has both kinds of address, and a node listens on IPv4 by default.
    family, _, _, _, address = min(places, key=lambda place: place[0] != socket.AF_INET)
    return family, address


def _nothing() -> None:
    pass
