"""The work of two workers against one, in process, so that no load generator takes a core."""

import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
from itertools import cycle
from pathlib import Path
from statistics import median

from bench.workloads import SCRIPT

KEYS = 100_000
CONNECTIONS = 25
JOBS = 20_000
# Its pipeline. Each job does what the script does.
WORK = {"GET and SET": 1, "GET and SET, pipeline 16": 16, "EVALSHA, pipeline 16": 16, "Jobs": 0}


def add_options(parser):
    parser.add_argument("--only", default="", help="just the work whose name starts with this")
    parser.add_argument("--rounds", type=int, default=5)


def run(contenders, options):
    rows = []
    for work in WORK:
        if not work.startswith(options.only):
            continue
        rounds = [
            [_in_new_process(workers, work, options.scale) for workers in (1, 2)]
            for _ in range(options.rounds)
        ]
        rows.append(
            {
                "work": work,
                "1 worker, a second": median(one for one, _ in rounds),
                "2 workers, a second": median(two for _, two in rounds),
                "ratio": median(two / one for one, two in rounds),
            }
        )
    return rows


def _in_new_process(workers, work, seconds):
    program = [sys.executable, "-P", str(Path(__file__)), *map(str, (workers, work, seconds))]
    return json.loads(subprocess.check_output(program))


def _done_a_second(workers, work, seconds):
    """Each worker's thread also plays its clients, over socket pairs, with keys of every shard."""
    from keydbpy.config.config import Config
    from keydbpy.config.settings.general import SERVER_THREADS
    from keydbpy.server import interpreter
    from keydbpy.server.assembly import assemble_core
    from keydbpy.server.immortality import make_shared_objects_immortal
    from shards.clock import Clock

    config = Config()
    config.set(SERVER_THREADS, workers)
    core = assemble_core(config, Clock())
    node = core.node
    interpreter.tune()
    make_shared_objects_immortal(node.engine.keyspace)
    counts = []
    start = threading.Barrier(workers)

    def measure(worker):
        step = _serving(worker, work) if WORK[work] else _running_jobs(worker, core.scheduler)
        start.wait()
        for duration in (seconds / 2, seconds):
            done, end = 0, time.monotonic() + duration
            while time.monotonic() < end:
                done += step()
        counts.append(done)
        while len(counts) < workers:
            worker.turn(0.001)

    threads = [threading.Thread(target=measure, args=(worker,)) for worker in node.workers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if len(counts) != workers or any(stats.errors for stats in node.engine.stats):
        raise RuntimeError("a worker failed")
    return sum(counts) / seconds


def _running_jobs(worker, scheduler):
    """Jobs that are always behind, and that the worker takes off the wheel by itself."""
    from keydbpy.engine.gates import PARKED
    from shards.routing import owner_of, stripe_of

    engine, chance = worker.engine, random.Random(worker.index)
    client = engine.clients.new()
    for number in range(JOBS):
        name = f"job:{number}".encode()
        if owner_of(stripe_of(name), engine.workers) == worker.index:
            words = (
                "KEYDB.CRON",
                "REPEAT",
                1,
                SCRIPT,
                1,
                f"key:{chance.randrange(KEYS)}",
                "x" * 32,
            )
            args = [str(word).encode() for word in words]
            while worker.dispatcher.dispatch(client, [args[0], name, *args[1:]]) is PARKED:
                pass
    totals = scheduler.visitor_for(worker.dispatcher).runner.totals

    def step():
        before = totals.runs
        worker.turn(0.0)
        return totals.runs - before

    return step


def _serving(worker, work):
    import hiredis

    from keydbpy.connections.connection import Connection
    from keydbpy.connections.limits import Limits
    from keydbpy.connections.transport import Transport

    engine, chance, pipeline = worker.engine, random.Random(worker.index), WORK[work]
    sha = worker.dispatcher.dispatch(engine.clients.new(), [b"SCRIPT", b"LOAD", SCRIPT.encode()])
    requests = []
    for _ in range(KEYS):
        key, value = b"key:%012d" % chance.randrange(KEYS), "x" * 32
        plain = chance.choice([("GET", key), ("SET", key, value)])
        is_script = work.startswith("EVALSHA")
        requests.append(
            hiredis.pack_command(("EVALSHA", sha, 1, key, value) if is_script else plain)
        )
    batches = cycle([b"".join(requests[at : at + pipeline]) for at in range(0, KEYS, pipeline)])
    clients = []
    for _ in range(CONNECTIONS):
        ours, theirs = socket.socketpair()
        theirs.setblocking(False)
        clients.append(theirs)
        client = engine.clients.new()
        client.address = "127.0.0.1:0"
        Connection(worker, Transport(ours), client, Limits(engine.config)).open()
    idle, waiting = clients, []
    commands_each = 3 if work.startswith("EVALSHA") else 1

    def step():
        nonlocal idle, waiting
        before = worker.dispatcher.stats.commands
        for sock in idle:
            os.write(sock.fileno(), next(batches))
        worker.turn(0.0)
        idle, waiting = _collect_replies(idle + waiting)
        return (worker.dispatcher.stats.commands - before) / commands_each

    return step


def _collect_replies(sockets):
    answered, waiting = [], []
    for sock in sockets:
        try:
            os.read(sock.fileno(), 4096)
            answered.append(sock)
        except BlockingIOError:
            waiting.append(sock)
    return answered, waiting


if __name__ == "__main__":
    from keydbpy.server.restart import restart_without_gil

    restart_without_gil()
    print(_done_a_second(int(sys.argv[1]), sys.argv[2], float(sys.argv[3])))
