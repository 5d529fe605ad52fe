"""What a service manager or an init script needs: readiness, a pid file, the background."""

import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from keydbpy.config.config import Config
from keydbpy.config.settings.general import DAEMONIZE, PIDFILE, SUPERVISED
from keydbpy.log import log
from keydbpy.runtime.node import Node


def daemonize_if_asked(config: Config) -> Callable[[], None]:
    """Call before any thread starts, and call the result when ready.

    The first process stays until then, so that a failed start still prints and exits with 1.
    """
    if not config[DAEMONIZE] or _systemd_address(config):
        return lambda: None
    readable, writable = os.pipe()
    if os.fork():
        os.close(writable)
        os._exit(0 if os.read(readable, 1) else 1)
    os.close(readable)
    os.setsid()

    def detach() -> None:
        sys.stdout.flush()
        with open(os.devnull, "r+b") as nowhere:
            for standard in range(3):
                os.dup2(nowhere.fileno(), standard)
        try:
            os.write(writable, b"!")
        except BrokenPipeError:
            log.info("The process that started this one has already gone")
        os.close(writable)

    return detach


def install(node: Node, detach: Callable[[], None]) -> None:
    """Last of all, so that ready means that the data is loaded."""
    config = node.config
    if config[PIDFILE]:
        _keep_pid_file(node, Path(config[PIDFILE]))
    if config[SUPERVISED] == "systemd" and not _systemd_address(config):
        log.warning("supervised is systemd, but NOTIFY_SOCKET is not set")

    supervisor = {"process_supervised": "systemd" if _systemd_address(config) else "no"}
    node.info.add("server", lambda: supervisor)

    async def announce() -> None:
        _notify(config, b"READY=1\nSTATUS=Ready to accept connections\n")
        detach()

    node.on_start.append(announce)
    node.on_stop.append(lambda: _notify(config, b"STOPPING=1\n"))


def _keep_pid_file(node: Node, path: Path) -> None:
    try:
        path.write_text(f"{os.getpid()}\n")
    except OSError as error:
        # Stock config files name /var/run, and Redis starts without it too.
        log.warning("Cannot write the pid file %r: %s", str(path), error.strerror)
    else:
        # First in the list is last to run: the file goes once the data is flushed.
        node.on_stop.insert(0, lambda: _remove_pid_file(path))


def _remove_pid_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        log.warning("Cannot remove the pid file %r: %s", str(path), error.strerror)


def _systemd_address(config: Config) -> str:
    return "" if config[SUPERVISED] == "no" else os.environ.get("NOTIFY_SOCKET", "")


def _notify(config: Config, message: bytes) -> None:
    address = _systemd_address(config)
    if not address:
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            sock.sendto(message, "\0" + address[1:] if address.startswith("@") else address)
    except OSError as error:
        log.warning("Cannot notify systemd: %s", error.strerror)
