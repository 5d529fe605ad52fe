"""What the benchmarks of the data types share. A case yields named figures for one server."""

import re
import time
from contextlib import contextmanager

from bench import report
from bench.contenders import await_link, cpu_seconds, resident_bytes, send_all
from bench.load import drive, probing
from tests.support.servers import wait_for

SIZE = 3_000_000
_PATIENCE = 120
_STRETCHES = 15


def add_cases(parser, cases):
    parser.add_argument("cases", nargs="*", help=f"any of: {', '.join(cases)} (default: all)")


def compare(contenders, options, cases):
    if unknown := set(options.cases) - set(cases):
        raise RuntimeError(f"no such case: {', '.join(sorted(unknown))}")
    rows = []
    for name in options.cases or cases:
        results = {}
        for contender in contenders:
            report.progress(f"{name}: {contender.name}")
            with contender.running("--repl-diskless-sync-delay", 0) as server:
                results[contender.name] = dict(cases[name](contender, server, options.scale))
        for measure in results[contenders[0].name]:
            figures = {server: float(found[measure]) for server, found in results.items()}
            ours, theirs, *_ = figures.values()
            ratio = ours / theirs if theirs > 0 else ""
            rows.append({"case": name, "measure": measure, **figures, "ours over theirs": ratio})
    return rows


def life_of(*adding):
    """A value grows, is saved, synced and loaded, and goes. A client writes to it meanwhile."""

    def case(contender, server, scale):
        client, size, before = server.client(), int(SIZE * scale), resident_bytes(server)
        cpu = cpu_seconds(client)
        first = _grow(server, size, adding)
        yield "adding at pipeline 16, CPU µs", (cpu_seconds(client) - cpu) / size * 1e6
        yield "memory, MB", (resident_bytes(server) - before) / 1e6
        client.delete("big")
        # The server's own stalls come at the same size both times, and the machine's do not.
        second = _grow(server, size, adding)
        yield "longest wait while it grows, ms", max(map(min, first, second))
        with _probed(server, " ".join(adding)) as waits:
            client.bgsave()
            wait_for(lambda: not client.info()["rdb_bgsave_in_progress"], "the save", _PATIENCE)
        yield "longest wait while it is saved, ms", max(waits)
        with contender.running() as replica:
            follower = replica.client()
            with _probed(server, " ".join(adding)) as waits:
                follower.replicaof("127.0.0.1", server.port)
                await_link(follower, _PATIENCE)
        yield "longest wait while it is synced, ms", max(waits)
        with _probed(server, "EXISTS {big}:other") as waits:
            client.pexpire("big", 20)
            wait_for(lambda: client.dbsize() == 0, "the key to expire")
        yield "longest wait when it expires, ms", max(waits)
        server.close_clients()
        server.kill()
        server.start()
        yield "loading its own snapshot, ms", _load_time(server)
        with _probed(server, "EXISTS {big}:other") as waits:
            if not server.client().delete("big"):
                raise RuntimeError("the snapshot did not hold the value")
        yield "longest wait when it is deleted, ms", max(waits)

    return case


def _grow(server, size, adding):
    """The longest wait in each stretch of the growth."""
    load = ("-n", size // _STRETCHES, "-r", 2**31 - 1, "-P", 16, "-c", 8, *adding)
    return [drive(server, "--seed", seed + 1, *load)["max"] for seed in range(_STRETCHES)]


def costs(server, *runs):
    """The commands are sent in long pipelines, so that little of the CPU goes to the sockets."""
    client = server.client()
    for label, commands in runs:
        before = cpu_seconds(client)
        send_all(server, commands)
        yield f"{label}, CPU µs", (cpu_seconds(client) - before) / len(commands) * 1e6


@contextmanager
def _probed(server, request):
    with probing(server, request) as waits:
        time.sleep(0.02)
        yield waits
        # Freeing may go on after the command that began it.
        time.sleep(0.2)


def _load_time(server):
    """In ms, as its log gives it."""
    seconds = re.findall(r"(?:Loaded .* in|loaded from disk:) ([\d.]+) s", server.log())
    return 1000 * float(seconds[-1])
