"""Kills real servers and runners, and checks that each slot of each task has one outcome."""

import json
import signal
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import redis

from tests.chaos.rounds import primary_and_replica
from tests.support.runners import Runner
from tests.support.sentinels import NAME, is_following
from tests.support.servers import wait_for

EVERY_MS = 1000
LEASE_MS = 2000
HISTORY = 1000
# The history keeps that many rows of each kind.
KINDS = [{"ok"}, {"failed"}, {"missed", "lost", "replaced"}]
POLICIES = ["SKIP", "WAIT", "ALLOW", "REPLACE"]
# It notes that it has started, and fails every seventh slot. Its result is its token.
WORK = """
echo "$KEYDBPY_JOB $KEYDBPY_DUE $KEYDBPY_ID $KEYDBPY_TOKEN" >> work
sleep 0.3
echo "$KEYDBPY_TOKEN"
[ $((KEYDBPY_DUE / 1000 % 7)) != 0 ]
"""


class Tasks:
    def __init__(self, server, count, directory):
        self.names = [f"task:{number}" for number in range(count)]
        self.stale_tokens = set()
        self._work = Path(directory, "work")
        self._work.touch()
        now = int(time.time() * 1000)
        self._starts = [now + number * EVERY_MS // count for number in range(count)]
        client = server.client()
        for number, (name, start) in enumerate(zip(self.names, self._starts, strict=True)):
            client.execute_command(
                "JOB", "SET", name, "EVERY", EVERY_MS, "START", start, "HISTORY", HISTORY,
                "OVERLAP", POLICIES[number % len(POLICIES)], "TASK", "chaos", "",
            )  # fmt: skip

    def check(self, server):
        """Returns each job's history, all as of one moment."""
        pipeline = server.client(protocol=3, decode_responses=True).pipeline()
        for name in self.names:
            pipeline.execute_command("JOB", "INFO", name).execute_command("JOB", "HISTORY", name)
        replies = pipeline.execute()
        for start, info, runs in zip(self._starts, replies[::2], replies[1::2], strict=True):
            _check_slots(start, info, runs)
        return dict(zip(self.names, replies[1::2], strict=True))

    def check_running(self, server):
        """Returns how many rows of each status there are."""
        since = time.time() * 1000
        client = server.client(protocol=3, decode_responses=True)

        def has_gone_on(name):
            time.sleep(0.05)
            info = client.execute_command("JOB", "INFO", name)
            # On a busy machine every run of a job with REPLACE may outlast its slot.
            if info["overlap"] == "replace":
                return any(run["attempt"] and run["due"] > since for run in info["open-runs"])
            return (info["last-success"] or 0) > since

        for name in self.names:
            wait_for(partial(has_gone_on, name), f"{name} to go on", 300)
        histories = self.check(server)
        self._check_tokens(client, histories)
        server.close_clients()
        return Counter(run["status"] for runs in histories.values() for run in runs)

    def _check_tokens(self, client, histories):
        """A success is of work that was done, and the slot's other tokens are worth nothing."""
        attempts = defaultdict(dict)
        for line in self._work.read_text().splitlines():
            name, due, run_id, token = line.split()
            attempts[name, int(due)][token] = run_id
        for name, runs in histories.items():
            for run in runs:
                tokens = attempts[name, run["due"]]
                assert len(set(tokens.values())) <= 1, f"{name} has two ids for a slot: {tokens}"
                if run["status"] == "ok":
                    assert run["result"] in tokens, f"no runner did this run of {name}: {run}"
                if run["status"] in ("ok", "replaced"):
                    for token in tokens.keys() - {run["result"]} - self.stale_tokens:
                        _check_stale(client, name, token)
                        self.stale_tokens.add(token)


def _check_slots(start, info, runs):
    passed = range(start + EVERY_MS, info["next-run"], EVERY_MS)
    assert info["slots-run"] + info["missed"] == len(passed), f"{len(passed)} slots: {info}"
    outcomes = Counter()
    for run in runs:
        if run["status"] == "missed":
            missed = range(run["due"], run["through"] + 1, EVERY_MS)
            assert len(missed) == run["slots"], f"{info['name']} miscounts a range: {run}"
            outcomes.update(missed)
        elif run["status"] != "lost":
            outcomes[run["due"]] += 1
    doubled = [run for run in runs if outcomes[run["due"]] > 1]
    assert not doubled, f"{info['name']} has two outcomes for a slot: {doubled}"
    assert max(outcomes, default=0) < info["next-run"], f"a future slot has an outcome: {info}"
    horizon = _horizon(runs)
    without = {slot for slot in passed if slot > horizon} - set(outcomes)
    # JOB INFO lists only the oldest of the open runs.
    listed = {run["due"] for run in info["open-runs"]}
    assert not listed & set(outcomes), f"an open run has an outcome: {info}"
    unlisted = info["open"] - len(listed)
    assert len(without - listed) <= unlisted, f"no outcome: {sorted(without)} of {info}"


def _horizon(runs):
    """Rows of slots up to this time may have been pushed out of the history."""
    kinds = ([run for run in runs if run["status"] in kind] for kind in KINDS)
    oldest = [rows[-1] for rows in kinds if len(rows) >= HISTORY]
    ends = (
        max(run["through"] or run["due"], (run["started"] or 0) + (run["duration-us"] or 0) // 1000)
        for run in oldest
    )
    return max(ends, default=0)


def _check_stale(client, name, token):
    for verb, *words in (["EXTEND"], ["DONE", "RESULT", "stale"], ["FAIL", "stale"]):
        try:
            reply = client.execute_command("JOB", verb, name, token, *words)
        except redis.ResponseError as error:
            reply = str(error)
        assert str(reply).startswith("STALE"), f"JOB {verb} took a stale token of {name}: {reply}"


@contextmanager
def runners(directory, count, *flags, sentinels=()):
    text = f"""
[queues.chaos]
command = {json.dumps(["sh", "-c", WORK])}
concurrency = 50
lease = "{LEASE_MS}ms"
"""
    if sentinels:
        addresses = [f"127.0.0.1:{sentinel.port}" for sentinel in sentinels]
        text += f'[server]\nsentinels = {json.dumps(addresses)}\nprimary = "{NAME}"\n'
    file = Path(directory, "runner.toml")
    file.write_text(text)
    with ExitStack() as stack:
        started = [
            stack.enter_context(Runner(file, "--quiet", *flags, name=f"runner{number}"))
            for number in range(count)
        ]
        yield started
        for runner in started:
            assert runner.process.poll() is None and "Traceback" not in runner.log(), runner.log()


def kill_rounds(directory, rounds, job_count, chance, say):
    with primary_and_replica(directory) as (primary, replica):
        tasks = Tasks(primary, job_count, directory)
        with runners(directory, 2, "-p", primary.port) as pair:
            tasks.check_running(primary)
            for number in range(1, rounds + 1):
                what = _kill_one(primary, replica, pair, chance)
                rows = tasks.check_running(primary)
                wait_for(lambda: is_following(replica, primary), "the replica's link")
                tasks.check(replica)
                replica.close_clients()
                say(f"kill {number}: {what}; {_summary(rows, tasks)}")


def _kill_one(primary, replica, pair, chance):
    time.sleep(chance.uniform(0, EVERY_MS / 1000))
    runner, other = chance.sample(pair, 2)
    victim = chance.choice([primary, primary, replica, runner, runner])
    what = "a runner" if victim is runner else f"the {victim.directory.name}"
    # A frozen runner wakes up with stale tokens.
    frozen = chance.random() < 0.25
    if frozen:
        other.process.send_signal(signal.SIGSTOP)
        what += ", while a runner is frozen"
    if victim is not runner and chance.random() < 0.5:
        what += ", during a rewrite"
        if not victim.client().info("persistence")["aof_rewrite_in_progress"]:
            victim.client().bgrewriteaof()
        time.sleep(chance.uniform(0, 0.02))
    victim.kill()
    victim.start(*(() if victim is runner else ("--server-threads", chance.randint(1, 4))))
    if frozen:
        time.sleep(1.2 * LEASE_MS / 1000)
        other.process.send_signal(signal.SIGCONT)
    return what


def failover_rounds(pair, directory, rounds, job_count, chance, say):
    tasks = Tasks(pair.roles()[0], job_count, directory)
    with runners(directory, 2, sentinels=pair.sentinels):
        tasks.check_running(pair.roles()[0])
        for number in range(1, rounds + 1):
            old, new = pair.roles()
            time.sleep(chance.uniform(0, EVERY_MS / 1000))
            old.kill()
            pair.wait_for_promotion(new)
            tasks.check_running(new)
            # It comes back as a primary with open runs, until a sentinel sets it right.
            old.start()
            pair.wait_until_whole()
            tasks.check(old)
            old.close_clients()
            rows = tasks.check_running(new)
            say(f"failover {number}: to port {new.port}; {_summary(rows, tasks)}")
    for server in pair.servers:
        assert "Traceback" not in server.log(), server.log()


def _summary(rows, tasks):
    counts = ", ".join(f"{count} {status}" for status, count in sorted(rows.items()))
    return f"{counts}; {len(tasks.stale_tokens)} stale tokens refused"
