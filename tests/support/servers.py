"""Starts real server processes for tests, benchmarks and tools."""

import errno
import os
import resource
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

ROOT = Path(__file__).resolve().parents[2]
PEERS = Path(os.environ.get("KEYDBPY_PEERS", ROOT / ".deps"))
# -P keeps the working directory off the path, so the installed, compiled code is what runs.
KEYDBPY = [sys.executable, "-P", "-m", "keydbpy.server"]
WAIT_SECONDS = 60
# Below those that the system gives to connections, and to whoever asks for any port.
_PORTS = range(20_000, 32_000)
_MOST_CLAIMS = 100
_claims = deque()


def wait_for(condition, what="the condition", seconds=WAIT_SECONDS):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return result


def free_port():
    """One that no other caller, in any process, is given before a server has had time to bind it.

    The claim is the UDP port of that number.
    """
    while True:
        port = secrets.choice(_PORTS)
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError as error:
            claim.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            _claims.append(claim)
            if len(_claims) > _MOST_CLAIMS:
                _claims.popleft().close()
            return port


def peer_program(name):
    """The path of a program such as `redis-server` or `valkey-benchmark`.

    `redis-*` is Redis 7.2's. Redis 8's programs go by `redis8-*`, and must on the PATH too.
    """
    family = name.partition("-")[0]
    own_name = name.replace("redis8-", "redis-")
    found = shutil.which(own_name, path=PEERS / family / "bin") or shutil.which(name)
    if found is None:
        raise FileNotFoundError(f"{name} is missing: tools/setup gets it, or says how to")
    return found


class Server:
    """One process on a port and a directory of its own. `start` may follow `stop` or `kill`."""

    def __init__(self, directory, *flags, program=KEYDBPY, port=None):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.flags = [str(flag) for flag in flags]
        self.program = list(program)
        self.port = port or free_port()
        self.process = None
        self._clients = []

    def command_line(self, *flags):
        place = ["--port", str(self.port), "--bind", "127.0.0.1", "--dir", str(self.directory)]
        return [*self.program, *place, *self.flags, *map(str, flags)]

    def start(self, *flags, wait=True):
        with open(self.directory / "output.log", "ab") as output:
            self.process = subprocess.Popen(
                self.command_line(*flags),
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, "PYTHONUNBUFFERED": "1"},
            )
        if wait:
            wait_for(self._is_ready, "the server to start")
        return self

    def client(self, **options):
        """A redis-py client that never retries, so that a test sees every failure."""
        options.setdefault("retry", Retry(NoBackoff(), 0))
        options.setdefault("socket_timeout", WAIT_SECONDS)
        self._clients.append(redis.Redis("127.0.0.1", self.port, **options))
        return self._clients[-1]

    def socket(self):
        self._clients.append(socket.create_connection(("127.0.0.1", self.port), WAIT_SECONDS))
        return self._clients[-1]

    def close_clients(self):
        while self._clients:
            self._clients.pop().close()

    def log(self):
        return (self.directory / "output.log").read_text(errors="replace")

    def limit_file_size(self, size):
        """Makes writes past this size fail, on Linux. Returns the limit that held before."""
        before, hard = resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size, hard))
        return before

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(WAIT_SECONDS)

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def _is_ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the server exited:\n{self.log()}")
        try:
            with socket.create_connection(("127.0.0.1", self.port), WAIT_SECONDS) as probe:
                probe.sendall(b"PING\r\n")
                reply = probe.recv(256)
        except OSError:
            return False
        return reply and not reply.startswith(b"-LOADING")


@contextmanager
def lasting_server(directory, *flags, **options):
    """For a fixture that several tests share. The server must log no traceback."""
    server = Server(directory, *flags, **options).start()
    try:
        yield server
    finally:
        server.close_clients()
        server.kill()
    assert "Traceback" not in server.log(), server.log()
