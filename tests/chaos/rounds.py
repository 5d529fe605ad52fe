"""Kills real servers under load, and checks that every job's runs are in the data once."""

import threading
import time
from contextlib import contextmanager
from pathlib import Path

import redis

from tests.support.sentinels import is_following
from tests.support.servers import lasting_server, wait_for

EVERY_MS = 1000
RUN = """
local due = string.format('%d', redis.job.due)
if redis.job.due <= tonumber(redis.call('HGET', KEYS[1], 'due') or 0) then
    redis.call('RPUSH', 'doubled', redis.job.name .. ' ' .. due)
end
redis.call('HSET', KEYS[1], 'due', due)
redis.call('HINCRBY', KEYS[1], 'runs', 1)
"""


class Jobs:
    """Each counts its runs, and notes any slot that it has seen before."""

    def __init__(self, server, count):
        self.names = [f"job:{number}" for number in range(count)]
        now = int(time.time() * 1000)
        self.starts = [now - number * EVERY_MS // count for number in range(count)]
        pipeline = server.client().pipeline()
        for name, start in zip(self.names, self.starts, strict=True):
            pipeline.execute_command(
                "KEYDB.CRON", name, "REPEAT", start + EVERY_MS, EVERY_MS, RUN, 1, f"{name}:tally"
            )
        pipeline.execute()

    def check(self, server):
        """Returns each job's number of runs, all as of one moment."""
        pipeline = server.client(protocol=3, decode_responses=True).pipeline()
        for name in self.names:
            pipeline.execute_command("JOB", "INFO", name).hget(f"{name}:tally", "runs")
        *replies, doubled = pipeline.lrange("doubled", 0, 10).execute()
        assert not doubled, f"slots ran twice: {doubled}"
        runs = [int(count or 0) for count in replies[1::2]]
        jobs = zip(self.names, self.starts, replies[::2], runs, strict=True)
        for name, start, info, count in jobs:
            assert info is not None, f"{name} is gone"
            assert (info["runs"], info["failures"]) == (count, 0), f"{name} wrote {count}: {info}"
            passed = (info["next-run"] - start) // EVERY_MS - 2
            assert count + info["missed"] == passed, f"{name} has passed {passed} slots: {info}"
        return runs

    def check_running(self, server):
        before = self.check(server)

        def all_have_run():
            time.sleep(0.2)
            return all(new > old for old, new in zip(before, self.check(server), strict=True))

        wait_for(all_have_run, "every job to run again")
        server.close_clients()

    def check_copy(self, primary, replica):
        """Returns the total of runs."""
        wait_for(lambda: is_following(replica, primary), "the replica's link")
        r = primary.client(single_connection_client=True)
        r.config_set("cron-enabled", "no")
        r.incr("barrier")
        assert r.wait(1, 50_000) == 1, "the replica has not caught up"
        runs = self.check(primary)
        assert self.check(replica) == runs, "the replica differs"
        assert replica.client().mget("barrier", "written") == r.mget("barrier", "written")
        r.config_set("cron-enabled", "yes")
        return sum(runs)


class Writer(threading.Thread):
    """Counts on a server until it dies or `finish` is called."""

    def __init__(self, server):
        super().__init__(daemon=True)
        self.acknowledged = 0
        self._client = server.client()
        self._finished = threading.Event()
        self.start()

    def run(self):
        try:
            while not self._finished.wait(0.002):
                self.acknowledged = self._client.incr("written")
        except redis.ConnectionError:
            pass

    def finish(self):
        self._finished.set()
        self.join()
        return self.acknowledged


@contextmanager
def primary_and_replica(directory):
    with (
        lasting_server(Path(directory, "primary"), "--server-threads", 2) as primary,
        lasting_server(
            Path(directory, "replica"), "--replicaof", "127.0.0.1", primary.port
        ) as replica,
    ):
        yield primary, replica


def kill_rounds(directory, rounds, job_count, chance, say):
    with primary_and_replica(directory) as (primary, replica):
        # Enough data that a rewrite or a sync lasts long enough to be hit.
        primary.client().mset({f"filler:{n}": "x" * 100 for n in range(20 * job_count)})
        jobs = Jobs(primary, job_count)
        jobs.check_copy(primary, replica)
        for number in range(1, rounds + 1):
            what = _kill_one(primary, replica, chance)
            jobs.check(replica)
            jobs.check_running(primary)
            say(f"kill {number}: {what}; {jobs.check_copy(primary, replica)} runs so far")


def _kill_one(primary, replica, chance):
    victim = chance.choice([primary, primary, replica])
    during = chance.choice(["writes", "a rewrite", "a sync"])
    writer = Writer(primary)
    time.sleep(chance.uniform(0, 0.5))
    if during == "a rewrite":
        _start_rewrite(victim.client())
    elif during == "a sync":
        _start_full_sync(primary, replica)
    time.sleep(chance.uniform(0, 0.05))
    victim.kill()
    acknowledged = writer.finish()
    victim.start("--server-threads", chance.randint(1, 4))
    kept = int(primary.client().get("written") or 0)
    assert kept >= acknowledged, f"{acknowledged} writes were acknowledged and {kept} are left"
    return f"the {victim.directory.name}, during {during}"


def _start_rewrite(r):
    if not r.info("persistence")["aof_rewrite_in_progress"]:
        r.bgrewriteaof()


def _start_full_sync(primary, replica):
    """A replica that has written on its own cannot resume."""
    p = primary.client()
    syncs = p.info("stats")["sync_full"]
    r = replica.client()
    r.replicaof("NO", "ONE")
    r.set("astray", 1)
    r.replicaof("127.0.0.1", primary.port)
    wait_for(lambda: p.info("stats")["sync_full"] > syncs, "a full sync to start")


def failover_rounds(pair, rounds, job_count, chance, say):
    jobs = Jobs(pair.roles()[0], job_count)
    jobs.check_copy(*pair.roles())
    for number in range(1, rounds + 1):
        old, new = pair.roles()
        time.sleep(chance.uniform(0, EVERY_MS / 1000))
        old.kill()
        pair.wait_for_promotion(new)
        jobs.check_running(new)
        # It comes back as a primary and runs its jobs, until a sentinel sets it right.
        old.start()
        pair.wait_until_whole()
        say(f"failover {number}: to port {new.port}; {jobs.check_copy(new, old)} runs so far")
    for server in pair.servers:
        assert "Traceback" not in server.log(), server.log()
