"""Sound snapshots, payloads and AOFs, as real servers write them."""

import contextlib
from dataclasses import dataclass, field

import redis

from tests.fuzz.samples import DATA, LIBRARY
from tests.support.servers import Server, peer_program, wait_for


@dataclass
class Samples:
    payloads: list = field(default_factory=list)
    snapshots: list = field(default_factory=list)
    increment: bytes = b""
    manifest: bytes = b""


_samples = Samples()


def stored_samples(directory):
    """Made once. Where Redis is installed, its compact encodings are among them."""
    if not _samples.payloads:
        ours = Server(directory / "samples")
        _collect(ours)
        folder = ours.directory / "appendonlydir"
        _samples.increment = b"".join(path.read_bytes() for path in folder.glob("*.incr.aof"))
        _samples.manifest = next(folder.glob("*.manifest")).read_bytes()
        with contextlib.suppress(FileNotFoundError):
            _collect(Server(directory / "peer", program=[peer_program("redis-server")]))
    return _samples


def _collect(server):
    try:
        r = server.start().client(protocol=2)
        wait_for(lambda: not r.info("persistence")["aof_rewrite_in_progress"])
        for request in [*DATA, [b"SADD", b"numbers", 1, 70000, 2**40]]:
            # Redis has no jobs or member deadlines.
            with contextlib.suppress(redis.ResponseError):
                r.execute_command(*request)
        r.pipeline().incr("counter").select(1).set("a", "b").select(0).execute()
        r.function_load(LIBRARY)
        _samples.payloads += [r.dump(key) for key in sorted(r.keys())]
        r.save()
        _samples.snapshots.append((server.directory / "dump.rdb").read_bytes())
    finally:
        server.close_clients()
        server.kill()
