"""The servers under test, started alike and measured alike."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import hiredis

from tests.support.servers import KEYDBPY, WAIT_SECONDS, Server, peer_program, wait_for

OURS = "keydbpy"
NO_PERSISTENCE = ("--appendonly", "no", "--save", "")
AOF = ("--appendonly", "yes", "--appendfsync", "everysec", "--auto-aof-rewrite-percentage", "0")
_BATCH = 2000


@dataclass(frozen=True)
class Contender:
    name: str
    program: tuple[str, ...]
    flags: tuple[str, ...] = ()

    @property
    def is_ours(self):
        return self.name.startswith(OURS)

    @property
    def is_keydb(self):
        return not self.is_ours and self.name.startswith("keydb")

    def with_flags(self, *flags, name=None):
        return replace(self, name=name or self.name, flags=(*self.flags, *map(str, flags)))

    @contextmanager
    def running(self, *flags):
        with tempfile.TemporaryDirectory() as directory:
            server = Server(directory, *NO_PERSISTENCE, *self.flags, *flags, program=self.program)
            try:
                yield server.start()
            finally:
                server.close_clients()
                server.kill()


def contenders(peers, workers):
    """This server first, then the peers. KeyDB gets one thread, its best on a small machine."""
    found = [Contender(OURS, tuple(KEYDBPY), ("--server-threads", str(workers)) if workers else ())]
    for peer in peers:
        program = peer if "/" in peer else peer_program(peer)
        contender = Contender(Path(peer).name.removesuffix("-server"), (program,))
        if contender.is_keydb:
            contender = contender.with_flags("--enable-motd", "no", "--server-threads", 1)
        found.append(contender)
    return found


def await_link(client, seconds=WAIT_SECONDS):
    """Given a client of a replica."""
    wait_for(lambda: client.info("replication")["master_link_status"] == "up", "the sync", seconds)


def cpu_seconds(client):
    info = client.info("cpu")
    return info["used_cpu_sys"] + info["used_cpu_user"]


def stolen_seconds():
    """Of all cores: the time that a virtual machine's host has given to others. 0 off Linux."""
    stat = Path("/proc/stat")
    return int(stat.read_text().split()[8]) / os.sysconf("SC_CLK_TCK") if stat.exists() else 0


def resident_bytes(server):
    status = Path(f"/proc/{server.process.pid}/statm")
    if status.exists():
        return int(status.read_text().split()[1]) * 4096
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.process.pid)])) * 1024


def send_all(server, commands, sock=None, batch_size=_BATCH):
    """Pipeline the commands, and fail on any error reply."""
    sock = sock or server.socket()
    reader = hiredis.Reader()
    commands = iter(commands)
    while batch := [
        hiredis.pack_command(args) for _, args in zip(range(batch_size), commands, strict=False)
    ]:
        sock.sendall(b"".join(batch))
        for _ in batch:
            while (reply := reader.gets()) is False:
                reader.feed(sock.recv(1 << 16))
            if isinstance(reply, Exception):
                raise RuntimeError(f"the server refused a command: {reply}")
    sock.close()


def key(number):
    """The key that redis-benchmark makes of this number."""
    return b"key:%012d" % number


def fill(server, count, size=32, *options):
    value = b"x" * size
    send_all(server, (("SET", key(number), value, *options) for number in range(count)))
