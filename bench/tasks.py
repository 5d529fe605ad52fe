"""How late a waiting runner gets its tasks, and what they cost, beside BullMQ and celery-beat."""

import json
import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import hiredis

from bench import report
from bench.contenders import cpu_seconds, send_all
from bench.scheduler import sleep_until
from tests.apps.installing import CACHE, install
from tests.support.runners import Runner
from tests.support.servers import wait_for

_PEERS = Path(__file__).parent / "task_peers"
_RATE = 1000
# Celery's worker cannot keep up with more beside its broker on two cores.
_LOW_RATE = 100
_BACKLOG = 10_000
_CONCURRENCY = 50
_WARM_UP_MS = 2000
_PAYLOAD = '{"customer":42}'
_PER_CPU = "tasks a second of server CPU"
# `runner` is one row of `lateness` alone: this server's runner at the full rate.
_CASES = ("lateness", "cost", "runner")


def add_options(parser):
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(_CASES)} (default: the first two)")
    parser.add_argument("--rounds", type=int, default=1, help="each is a row of its own")
    parser.add_argument("--seconds", type=int, default=4, help="of each reading of lateness")


def run(contenders, options):
    if unknown := set(options.cases) - set(_CASES):
        raise RuntimeError(f"no such case: {', '.join(sorted(unknown))}")
    ours, peer = contenders[:2]
    wanted, window = options.cases or _CASES[:2], options.seconds * 1000
    cases = [("keydbpy runner", ours, _late_runner, _RATE, window)] if "runner" in wanted else []
    if "lateness" in wanted:
        cases += [
            ("JOB TAKE", ours, _late_taker, _RATE, window),
            ("keydbpy runner", ours, _late_runner, _RATE, window),
            ("BullMQ", peer, _late_bullmq, _RATE, window),
            ("keydbpy runner", ours, _late_runner, _LOW_RATE, window),
            ("BullMQ", peer, _late_bullmq, _LOW_RATE, window),
            ("celery-beat", peer, _late_celery, _LOW_RATE, window),
        ]
    if "cost" in wanted:
        backlog = max(int(_BACKLOG * options.scale), _CONCURRENCY)
        cases += [
            ("keydbpy runner", ours, _cost_runner, backlog),
            ("BullMQ", peer, _cost_bullmq, backlog),
        ]
    rows = []
    for client, contender, measure, *arguments in cases * options.rounds:
        report.progress(f"{measure.__name__.strip('_')}: {client} on {contender.name}")
        with contender.running() as server, tempfile.TemporaryDirectory() as directory:
            row = measure(server, Path(directory), *arguments)
            rows.append({"client": client, "server": contender.name} | row)
    return rows


def _late_taker(server, directory, rate, window):
    """Up to the reply's arrival, at a client that sends its JOB DONEs with its next JOB TAKE."""
    first = _add_recurring(server, rate)
    sock, reader = server.socket(), hiredis.Reader()
    take = hiredis.pack_command(("JOB", "TAKE", "q", "COUNT", _CONCURRENCY, "BLOCK", 1000))
    before = cpu_seconds(server.client())
    arrivals, done = [], []
    while time.time() * 1000 < first + window + 200:
        sock.sendall(b"".join(done) + take)
        for _ in range(len(done) + 1):
            while (reply := reader.gets()) is False:
                reader.feed(sock.recv(1 << 16))
        now = time.time() * 1000
        runs = [dict(zip(flat[::2], flat[1::2], strict=True)) for flat in reply]
        arrivals += [(run[b"due"], now) for run in runs]
        done = [hiredis.pack_command(("JOB", "DONE", run[b"job"], run[b"token"])) for run in runs]
    return _lateness(arrivals, rate, first, window) | _cost(server, before, len(arrivals))


def _late_runner(server, directory, rate, window):
    """Up to the call of a Python function. Each row from here on ends in the user's code."""
    with _runner(server, directory, "note", concurrency=4) as runner:
        runner.wait_until_taking(server)
        first = _add_recurring(server, rate)
        return _observe(server, directory, rate, first, window)


def _late_bullmq(server, directory, rate, window):
    with _process(directory, server, "node", _PEERS / "bullmq.js", "schedule", rate, _CONCURRENCY):
        wait_for(lambda: (directory / "ready").exists(), "BullMQ's job schedulers")
        return _observe(server, directory, rate, time.time() * 1000 + _WARM_UP_MS, window)


def _late_celery(server, directory, rate, window):
    celery = (install("celery", CACHE), "-m", "celery", "--app", "celery_app")
    worker = ("worker", "--pool", "solo", "--without-mingle", "--without-gossip")
    with _process(directory, server, *celery, *worker):
        wait_for(lambda: (directory / "ready").exists(), "Celery's worker")
        with _process(
            directory, server, *celery, "beat", "--scheduler", "celery_app:Beat", RATE=rate
        ):
            wait_for(lambda: (directory / "arrivals").exists(), "celery-beat")
            return _observe(server, directory, rate, time.time() * 1000 + _WARM_UP_MS, window)


def _cost_runner(server, directory, count):
    """The server's CPU from a full queue to an empty one. Adding the work is not counted."""
    jobs = (("JOB", "SET", f"job:{n}", "IN", 1, "TASK", "q", _PAYLOAD) for n in range(count))
    send_all(server, jobs)
    client = server.client()
    wait_for(lambda: client.info("cron")["cron_tasks_waiting"] == count, "the runs to open")
    before = cpu_seconds(client)
    with _runner(server, directory, "nothing", concurrency=8):
        _poll(lambda: client.dbsize() == 0)
        return _cost(server, before, count)


def _cost_bullmq(server, directory, count):
    with _process(directory, server, "node", _PEERS / "bullmq.js", "fill", count, _PAYLOAD):
        wait_for(lambda: (directory / "ready").exists(), "BullMQ's jobs")
    client = server.client()
    before = cpu_seconds(client)
    with _process(directory, server, "node", _PEERS / "bullmq.js", "drain", 8):
        _poll(lambda: not client.exists("bull:q:wait", "bull:q:active"))
        return _cost(server, before, count)


def _add_recurring(server, rate):
    """Returns when measuring may start."""
    start = int(time.time() * 1000)
    send_all(
        server,
        (
            ("JOB", "SET", f"job:{n}", "EVERY", 1000, "START", start + n * 1000 // rate)
            + ("TASK", "q", _PAYLOAD)
            for n in range(rate)
        ),
    )
    return start + 1000 + _WARM_UP_MS


def _observe(server, directory, rate, first, window):
    """Each line of the file `arrivals` has a slot and the time at which its work began."""

    def arrivals():
        lines = (directory / "arrivals").read_text().split("\n")[:-1]
        return [tuple(map(float, line.split())) for line in lines]

    sleep_until(first)
    before = cpu_seconds(server.client()), time.time() * 1000
    sleep_until(first + window)
    after = cpu_seconds(server.client()), time.time() * 1000
    sleep_until(first + window + 1000)
    found = arrivals()
    made = sum(before[1] <= began < after[1] for _, began in found)
    return _lateness(found, rate, first, window) | {_PER_CPU: made / (after[0] - before[0])}


def _lateness(arrivals, rate, first, window):
    late = sorted(began - due for due, began in arrivals if first <= due < first + window)
    row = {"due a second": rate, "made %": 100 * len(late) / (rate * window / 1000)}
    for label, share in (("p50 ms", 0.5), ("p99 ms", 0.99), ("max ms", 1.0)) if late else ():
        row[label] = late[min(int(share * len(late)), len(late) - 1)]
    return row


def _cost(server, before, count):
    return {_PER_CPU: count / (cpu_seconds(server.client()) - before)}


def _poll(condition):
    """Seldom, since the server's CPU for the asking is counted too."""
    wait_for(lambda: time.sleep(0.1) or condition(), "the queue to empty")


def _runner(server, directory, function, concurrency):
    (directory / "runner.toml").write_text(
        f'[queues.q]\npython = "handlers:{function}"\nconcurrency = {concurrency}\n'
        f"env.PYTHONPATH = {json.dumps(str(_PEERS))}\n"
    )
    return Runner(directory / "runner.toml", "--quiet", "-p", server.port)


@contextmanager
def _process(directory, server, *words, **variables):
    if words[0] == "node":
        install("bullmq", CACHE)
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    environment |= {
        "REDIS_URL": f"redis://127.0.0.1:{server.port}/0",
        "NODE_PATH": str(CACHE / "node_modules"),
        "PYTHONPATH": str(_PEERS),
        "PYTHONWARNINGS": "ignore",
    }
    process = subprocess.Popen(
        list(map(str, words)),
        cwd=directory,
        env=environment,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
