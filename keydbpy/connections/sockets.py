"""Opens listening sockets, and sets accepted ones up."""

import errno
import os
import resource
import socket
import stat

from keydbpy.config.files import ConfigError

# For files, pollers and links to other servers.
RESERVED_DESCRIPTORS = 32
DESCRIPTORS_PER_WORKER = 8
_UNAVAILABLE = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT)
_KEEPALIVE_PROBES = 3


def listen_on_port(addresses: str, port: int, backlog: int) -> list[socket.socket]:
    listeners = [_listen(address, port, backlog) for address in addresses.split()]
    return [listener for listener in listeners if listener is not None]


def listen_on_path(path: str, mode: int, backlog: int) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        _remove_if_stale(path)
        listener.bind(path)
        if mode:
            os.chmod(path, mode)
        listener.listen(backlog)
    except OSError as error:
        raise ConfigError(f"cannot listen on {path!r}: {error.strerror or error}") from None
    listener.setblocking(False)
    return listener


def tune(sock: socket.socket, keepalive_seconds: int) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not keepalive_seconds:
        return
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (
        ("TCP_KEEPIDLE", keepalive_seconds),
        ("TCP_KEEPALIVE", keepalive_seconds),
        ("TCP_KEEPINTVL", max(keepalive_seconds // _KEEPALIVE_PROBES, 1)),
        ("TCP_KEEPCNT", _KEEPALIVE_PROBES),
    ):
        if hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def make_room(clients: int, workers: int) -> int:
    """Raise the limit on open files as far as needed and allowed. Returns how many clients fit."""
    reserved = RESERVED_DESCRIPTORS + DESCRIPTORS_PER_WORKER * workers
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return clients
    wanted = clients + reserved if hard == resource.RLIM_INFINITY else min(clients + reserved, hard)
    while wanted > soft:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
        except (ValueError, OSError):
            # The kernel may have a lower ceiling than it reports.
            wanted //= 2
    return min(clients, soft - reserved)


def _listen(address: str, port: int, backlog: int) -> socket.socket | None:
    host = address.removeprefix("-")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    failure = f"cannot listen on {host!r} port {port}"
    if not host or not host.isascii():
        raise ConfigError(f"{failure}: no such address")
    host = {"*": "0.0.0.0", "::*": "::"}.get(host, host)
    try:
        listener = socket.create_server((host, port), family=family, backlog=backlog)
    except OSError as error:
        if address.startswith("-") and error.errno in _UNAVAILABLE:
            return None
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise ConfigError(f"{failure}: {reason}") from None
    listener.setblocking(False)
    return listener


def _remove_if_stale(path: str) -> None:
    """Only a socket that no one listens on: anything else makes `bind` fail."""
    if os.path.exists(path) and stat.S_ISSOCK(os.stat(path).st_mode):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(path) == errno.ECONNREFUSED:
                os.unlink(path)
