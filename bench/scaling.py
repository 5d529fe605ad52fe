"""The work of two workers against one, in process, so that no load generator takes a core."""

import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from statistics import median

KEYS = 100_000
CONNECTIONS = 25


def add_options(parser):
    parser.add_argument("--rounds", type=int, default=5)


def run(contenders, options):
    rows = []
    for pipeline in (1, 16):
        rounds = [
            [_in_new_process(workers, pipeline, options.scale) for workers in (1, 2)]
            for _ in range(options.rounds)
        ]
        rows.append(
            {
                "half GET, half SET": f"pipeline {pipeline}",
                "1 worker, requests/s": median(one for one, _ in rounds),
                "2 workers, requests/s": median(two for _, two in rounds),
                "ratio": median(two / one for one, two in rounds),
            }
        )
    return rows


def _in_new_process(workers, pipeline, seconds):
    program = [sys.executable, "-P", str(Path(__file__)), *map(str, (workers, pipeline, seconds))]
    return json.loads(subprocess.check_output(program))


def _requests_a_second(workers, pipeline, seconds):
    """Each worker's thread also plays its clients, over socket pairs, with keys of every shard."""
    from keydbpy.config.config import Config
    from keydbpy.config.settings.general import SERVER_THREADS
    from keydbpy.server import interpreter
    from keydbpy.server.assembly import assemble_core
    from keydbpy.server.immortality import make_shared_objects_immortal
    from shards.clock import Clock

    config = Config()
    config.set(SERVER_THREADS, workers)
    node = assemble_core(config, Clock()).node
    interpreter.tune()
    make_shared_objects_immortal()
    counts = []
    start = threading.Barrier(workers)
    threads = [
        threading.Thread(target=_work, args=(worker, pipeline, seconds, start, counts))
        for worker in node.workers
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if len(counts) != workers or any(stats.errors for stats in node.engine.stats):
        raise RuntimeError("a worker failed")
    return sum(counts) / seconds


def _work(worker, pipeline, seconds, start, counts):
    import hiredis

    from keydbpy.connections.connection import Connection
    from keydbpy.connections.limits import Limits
    from keydbpy.connections.transport import Transport

    chance = random.Random(worker.index)
    requests = []
    for _ in range(KEYS):
        key = b"key:%012d" % chance.randrange(KEYS)
        requests.append(hiredis.pack_command(chance.choice([("GET", key), ("SET", key, "x" * 32)])))
    batches = [b"".join(requests[at : at + pipeline]) for at in range(0, KEYS, pipeline)]
    clients = []
    for _ in range(CONNECTIONS):
        ours, theirs = socket.socketpair()
        theirs.setblocking(False)
        clients.append(theirs)
        engine = worker.engine
        Connection(worker, Transport(ours), engine.clients.new(), Limits(engine.config)).open()

    def serve_for(duration):
        before, sent = worker.dispatcher.stats.commands, 0
        idle = [client.fileno() for client in clients]
        waiting = []
        end = time.monotonic() + duration
        while time.monotonic() < end:
            for fd in idle:
                os.write(fd, batches[sent % len(batches)])
                sent += 1
            worker.turn(0.0)
            idle, waiting = _collect_replies(idle + waiting)
        return worker.dispatcher.stats.commands - before

    start.wait()
    serve_for(seconds / 2)
    counts.append(serve_for(seconds))
    while len(counts) < start.parties:
        worker.turn(0.001)


def _collect_replies(descriptors):
    answered, waiting = [], []
    for fd in descriptors:
        try:
            os.read(fd, 4096)
            answered.append(fd)
        except BlockingIOError:
            waiting.append(fd)
    return answered, waiting


if __name__ == "__main__":
    from keydbpy.server.interpreter import restart_without_gil

    restart_without_gil()
    print(_requests_a_second(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
