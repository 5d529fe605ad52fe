"""The share of due runs that happen, how late they are, and what idle jobs cost."""

import os
import time
from contextlib import nullcontext
from dataclasses import dataclass

from bench import report
from bench.contenders import cpu_seconds, resident_bytes, send_all, stolen_seconds
from bench.load import background_load

_STEP_MS = 0.05
_DAY_MS = 86_400_000
# The job itself reads the clock, so no server is judged by its own statistics. A run counts for
# the latest slot of its grid, so lateness is at most one period and the rest shows as missed.
_SCRIPT = """
redis.replicate_commands()
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local late = (now - ARGV[1]) %% %d
if now - late > %d - 0.5 and now - late < %d - 0.5 then
  redis.call('HINCRBY', KEYS[1], math.floor(late / %f), 1)
end
"""
# Most jobs only count, so that measuring does not become the work.
_PLAIN_SCRIPT = "redis.call('INCR', KEYS[1])"
_LOGGING_SCRIPT = "redis.call('RPUSH', KEYS[1], redis.call('TIME')[2])"
_MEASURING_JOBS = 1000
# The other jobs' keys are spread over this many.
_PLAIN_KEYS = 1000
_KEYDB_TUNING = ("--hz", 500, "--active-expire-effort", 10)


@dataclass(frozen=True)
class Case:
    jobs: int
    period_ms: int
    client_load: bool = False
    idle_jobs: int = 0
    script: str = _PLAIN_SCRIPT


CASES = {
    "10k": Case(10_000, 1000),
    "50k": Case(50_000, 1000, script=_LOGGING_SCRIPT),
    "100k": Case(100_000, 1000),
    "loaded": Case(1, 10, client_load=True),
    "10k-loaded": Case(10_000, 1000, client_load=True),
    "million": Case(10_000, 1000, idle_jobs=1_000_000),
    "idle": Case(0, 1000, idle_jobs=10_000),
}


def add_options(parser):
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)} (default: all)")
    parser.add_argument("--rounds", type=int, default=1, help="each is a row of its own")
    parser.add_argument("--seconds", type=int, default=10)


def run(contenders, options):
    if unknown := set(options.cases) - set(CASES):
        raise RuntimeError(f"no such case: {', '.join(sorted(unknown))}")
    schedulers = [contenders[0]]
    for peer in contenders[1:]:
        if peer.is_keydb:
            schedulers += [peer, peer.with_flags(*_KEYDB_TUNING, name=f"{peer.name}, tuned")]
    rows = []
    for name in [name for name in options.cases or CASES for _ in range(options.rounds)]:
        for contender in schedulers[:1] if name == "million" else schedulers:
            report.progress(f"{name}: {contender.name}")
            with contender.running() as server:
                row = {"case": name, "server": contender.name}
                rows.append(row | measure(server, contender, CASES[name], options))
    return rows


def measure(server, contender, case, options):
    row = {}
    if case.idle_jobs:
        row |= add_idle_jobs(server, contender, max(int(case.idle_jobs * options.scale), 1))
    jobs = max(int(case.jobs * options.scale), min(case.jobs, 1))
    client = server.client()
    start = int(time.time() * 1000) + 1000 + jobs // 10
    first, end = start + 2000, start + 2000 + options.seconds * 1000
    script = _SCRIPT % (case.period_ms, first, end, _STEP_MS)
    stride = max(jobs // _MEASURING_JOBS, 1)

    def job(number):
        at = start + number * case.period_ms // jobs
        plain = (f"redis.replicate_commands() {case.script}", 1, f"runs:{number % _PLAIN_KEYS}")
        work = plain if number % stride else (script, 1, "late", at)
        return ("KEYDB.CRON", f"job:{number}", "REPEAT", at, case.period_ms, *work)

    send_all(server, map(job, range(jobs)))
    load = background_load(server, "-t", "set,get", "-r", 100_000) if case.client_load else None
    with load or nullcontext():
        sleep_until(first)
        cpu_before, runs_before = cpu_seconds(client), timed_count(client, case)
        stolen_before = stolen_seconds()
        sleep_until(end)
        row["steal %"] = 100 * (stolen_seconds() - stolen_before) / options.seconds / os.cpu_count()
        runs_after = timed_count(client, case)
        row["CPU %"] = 100 * (cpu_seconds(client) - cpu_before) / options.seconds
        sleep_until(end + case.period_ms)
    if jobs:
        measuring = len(range(0, jobs, stride))
        row |= lateness(client.hgetall("late"), measuring * options.seconds * 1000 / case.period_ms)
        if jobs > measuring:
            due = (jobs - measuring) * (runs_after[0] - runs_before[0]) / case.period_ms
            row["of the others %"] = 100 * (runs_after[1] - runs_before[1]) / due
    return row


def timed_count(client, case):
    """The server's time in ms, and the plain jobs' runs by then."""
    reader = "GET" if case.script == _PLAIN_SCRIPT else "LLEN"
    source = f"""
        local time, runs = redis.call('TIME'), 0
        for _, key in ipairs(KEYS) do runs = runs + (redis.call('{reader}', key) or 0) end
        return {{time[1], time[2], runs}}"""
    keys = [f"runs:{number}" for number in range(_PLAIN_KEYS)]
    seconds, microseconds, runs = client.eval(source, len(keys), *keys)
    return int(seconds) * 1000 + int(microseconds) / 1000, runs


def add_idle_jobs(server, contender, count):
    before = resident_bytes(server)
    script = "return redis.call('INCR', KEYS[1])"
    jobs = (
        ("KEYDB.CRON", f"idle:{number}", "REPEAT", _DAY_MS + number, script, 1, f"n:{number}")
        for number in range(count)
    )
    send_all(server, jobs)
    row = {"bytes a job": (resident_bytes(server) - before) // count}
    return row | {"slowest JOB LIST ms": slowest_page(server, count)} if contender.is_ours else row


def slowest_page(server, count):
    client = server.client()
    cursor, listed, slowest = 0, 0, 0.0
    while True:
        sent = time.perf_counter()
        cursor, jobs = client.execute_command("JOB", "LIST", cursor, "COUNT", 100)
        slowest = max(slowest, (time.perf_counter() - sent) * 1000)
        listed += len(jobs)
        if int(cursor) == 0:
            break
    if listed != count:
        raise RuntimeError(f"JOB LIST gave {listed} of {count} jobs")
    return slowest


def lateness(histogram, due):
    counts = sorted((int(step), int(count)) for step, count in histogram.items())
    made = sum(count for _, count in counts)
    row = {"runs made %": 100 * made / due}
    for label, share in (("p50 ms", 0.5), ("p99 ms", 0.99), ("max ms", 1.0)):
        seen = 0
        for step, count in counts:
            seen += count
            if seen >= share * made:
                row[label] = (step + 1) * _STEP_MS
                break
    return row


def sleep_until(unix_ms):
    time.sleep(max(0.0, unix_ms / 1000 - time.time()))
