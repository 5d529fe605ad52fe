"""How long the dashboard's pages take with a million jobs, and how long they hold others up."""

import statistics
import threading
import time
from contextlib import contextmanager

from bench import report
from bench.contenders import send_all
from bench.load import probing
from tests.support.dashboards import Dashboard
from tests.support.servers import wait_for

_DAY_MS = 86_400_000
_QUEUES = 100
_PAUSE_SECONDS = 0.03
_PAGES = {
    "none, for comparison": None,
    "overview": "/",
    "jobs": "/jobs",
    "failing jobs": "/jobs?state=failing",
    "paused jobs": "/jobs?state=paused",
    "held jobs": "/jobs?state=held",
    "a common name": "/jobs?q=77",
    "a name that no job has": "/jobs?q=nowhere",
    "a tag that no job has": "/jobs?tag=nowhere",
    "a job with 1,000 runs": "/job?name=kept",
    "dead letters": "/dead",
    "queues": "/queues",
}


def add_options(parser):
    parser.add_argument("--rounds", type=int, default=5, help="visits to each page")


def run(contenders, options):
    with contenders[0].running("--slowlog-log-slower-than", 100) as server:
        report.progress("adding the jobs")
        fill(server, max(int(1_000_000 * options.scale), 1000))
        with Dashboard(server) as dashboard:
            visitor = dashboard.visitor()
            return [
                {"page": name} | measure(server, visitor, path, options.rounds)
                for name, path in _PAGES.items()
            ]


def fill(server, count):
    """Intervals, calendars and one-shots. Of each thousand, one fails and one is paused."""
    client = server.client()
    hour = (time.gmtime().tm_hour + 12) % 24

    def job(number):
        schedule = (
            ("EVERY", _DAY_MS + number),
            ("CRON", f"{number // 3 % 60} {hour} * * *", "TZ", "UTC"),
            ("IN", _DAY_MS + 50 * number),
        )[number % 3]
        options = ("TAG", f"team{number % 5}", *(["PAUSED"] if number % 1000 == 1 else []))
        is_task = number % 10 == 5
        work = ("TASK", f"queue{number // 10 % _QUEUES}", "") if is_task else ("EVAL", "error()", 0)
        return ("JOB", "SET", f"customer:{number}", *schedule, *options, *work)

    send_all(server, map(job, range(count)))
    failures = client.pipeline(transaction=False)
    for number in range(0, count, 1000):
        failures.execute_command("JOB", "RUN", f"customer:{number}")
    failures.execute(raise_on_error=False)
    letters = count // 100
    dying = ("IN", 0, "EVAL", "error()", 0)
    send_all(server, (("JOB", "SET", f"letter:{number}", *dying) for number in range(letters)))
    client.execute_command("JOB", "SET", "kept", "EVERY", _DAY_MS, "HISTORY", 1000, "EVAL", "", 0)
    send_all(server, [("JOB", "RUN", "kept")] * 1000)
    wait_for(lambda: client.info("cron")["cron_dead_letters"] >= min(letters, 10_000))


def measure(server, visitor, path, rounds):
    """A visit during which the whole machine stood still says nothing, and is made again."""
    client = server.client()
    client.config_set("slowlog-max-len", 100_000)
    times, longest_wait, requests, repeated = [], 0, [(0, b"")], 0
    while len(times) < rounds:
        client.slowlog_reset()
        with watching_for_pauses() as pauses, probing(server) as waits:
            started = time.perf_counter()
            page = visitor.get(path) if path else time.sleep(0.5)
            took = (time.perf_counter() - started) * 1000
        if page and page.status != 200:
            raise RuntimeError(f"{path}: {page.text}")
        if pauses and repeated < 5 * rounds:
            repeated += 1
            continue
        times.append(took)
        longest_wait = max([longest_wait, *waits])
        logged = [(entry["duration"], entry["command"]) for entry in client.slowlog_get(100_000)]
        requests += [request for request in logged if request[1].startswith(b"JOB")]
    row = {"repeated": repeated, "longest wait ms": longest_wait}
    if not path:
        return row
    microseconds, request = max(requests)
    row |= {"longest request ms": microseconds / 1000, "which": request[:15].decode()}
    row |= {"median ms": statistics.median(times), "slowest ms": max(times)}
    if "Nothing" in page.text:
        started = time.perf_counter()
        while rest := page.all("a", id="go-on"):
            page = visitor.get(rest[0]["href"])
        row["whole search ms"] = times[-1] + (time.perf_counter() - started) * 1000
    return row


@contextmanager
def watching_for_pauses():
    """Yields a list of the times that a thread which only sleeps has overslept by far."""
    pauses, finished = [], threading.Event()

    def watch():
        is_over = False
        while not is_over:
            before = time.perf_counter()
            is_over = finished.wait(0.002)
            if time.perf_counter() - before > _PAUSE_SECONDS:
                pauses.append(before)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield pauses
    finally:
        finished.set()
        thread.join()
