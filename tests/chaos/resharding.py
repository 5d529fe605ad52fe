"""Moves slots that have running jobs with the stock `redis-cli`, and kills primaries meanwhile."""

import threading
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from shards.routing import key_slot
from tests.support import clusters
from tests.support.clusters import address, ask, fields, is_primary, reshard, tool
from tests.support.servers import WAIT_SECONDS, Server, wait_for

EVERY_MS = 500
# The tags are of the lowest slots, which are the first that `reshard` takes from a node.
SLOTS = 12
WITH_APP = ("--user", "app", "on", ">app", "~*", "+@all", "-@admin")
RUN = """
redis.call('RPUSH', KEYS[1], string.format('%d', redis.job.due))
redis.call('INCR', KEYS[2])
"""
LOOK = """
redis.setresp(3)
local job = redis.call('JOB', 'INFO', KEYS[1]).map
local figures = {job['runs'], job['failures'], job['missed'], job['next-run'], job['user']}
return {figures, redis.call('LRANGE', KEYS[2], 0, -1), redis.call('GET', KEYS[3])}
"""


@cache
def tags():
    found = {key_slot(tag): tag.decode() for tag in map(b"%d".__mod__, range(150_000))}
    return [found[slot] for slot in range(SLOTS)]


def cluster_client(servers):
    nodes = [redis.cluster.ClusterNode("127.0.0.1", server.port) for server in servers]
    return redis.RedisCluster(
        startup_nodes=nodes,
        decode_responses=True,
        socket_timeout=WAIT_SECONDS,
        retry=Retry(ConstantBackoff(0.2), 200),
    )


class Jobs:
    """Each lists its due times in one key, and counts them in another. Their user is `app`."""

    def __init__(self, servers, count):
        self._servers = servers
        names = tags()
        self.names = [f"{{{names[number % SLOTS]}}}job:{number}" for number in range(count)]
        self._starts = {}
        owner = next(one for one in servers if is_primary(one) and self.slots_of(one))
        with owner.client(username="app", password="app") as client:
            for name in self.names:
                keys = (f"{name}:dues", f"{name}:count")
                client.mset({keys[1]: 0, f"{name}:filler": "x" * 1000})
                # Due times that have passed before a job is made are not counted.
                start = self._starts[name] = int(time.time() * 1000) + 1000
                client.rpush(keys[0], start)
                schedule = ("EVERY", EVERY_MS, "START", start)
                client.execute_command("JOB", "SET", name, *schedule, "EVAL", RUN, 2, *keys)

    @staticmethod
    def slots_of(server):
        """How many of the jobs' slots it has."""
        return sum(
            max(min(last + 1, SLOTS) - first, 0)
            for first, last, owner, *_ in ask(server, "CLUSTER", "SLOTS")
            if owner[1] == server.port
        )

    def check(self, client):
        """Returns each job's number of runs."""
        counts = []
        for name in self.names:
            figures, dues, count = client.eval(LOOK, 3, name, f"{name}:dues", f"{name}:count")
            runs, failures, missed, following, user = figures
            assert dues == sorted(set(dues)), f"{name} has run a due time twice: {dues}"
            assert len(dues) - 1 == int(count) == runs, f"{name} has lost part of a run: {figures}"
            passed = (following - self._starts[name]) // EVERY_MS - 1
            assert (runs + missed, failures, user) == (passed, 0, "app"), f"{name}: {figures}"
            counts.append(runs)
        return counts

    def check_running(self):
        """Returns the total of runs."""
        primaries = [server for server in self._servers if server.process.poll() is None]

        def are_free():
            return all(fields(one, "INFO", "cron")["cron_slots_held"] == "0" for one in primaries)

        wait_for(are_free, "every hold to end")
        with cluster_client(primaries) as client:
            before = self.check(client)

            def all_have_run():
                time.sleep(0.2)
                return all(new > old for old, new in zip(before, self.check(client), strict=True))

            wait_for(all_have_run, "every job to run again")
        return sum(before)


class Load(threading.Thread):
    """Counts in the jobs' slots through redis-py's cluster client, and checks each reply."""

    def __init__(self, servers):
        super().__init__(daemon=True)
        self.counts = {f"{{{tag}}}load": 0 for tag in tags()}
        self.client, self._finished = cluster_client(servers), threading.Event()
        self._failure = None
        self.start()

    def run(self):
        try:
            while not self._finished.wait(0.02):
                for key in self.counts:
                    self.counts[key] += 1
                    assert self.client.incr(key) == self.counts[key], key
        except Exception as error:
            self._failure = error

    def finish(self):
        self._finished.set()
        self.join()
        self.client.close()
        if self._failure is not None:
            raise self._failure
        return sum(self.counts.values())


@contextmanager
def six_nodes(directory, timeout_ms):
    flags = ("--server-threads", 2, "--save", "", *WITH_APP)
    servers = [
        Server(Path(directory, str(number)), *clusters.node_flags(timeout_ms), *flags)
        for number in range(6)
    ]
    try:
        for server in servers:
            server.start()
        yield clusters.form(servers[:3], servers[3:])
    finally:
        for server in servers:
            server.close_clients()
            server.kill()
    for server in servers:
        assert "Traceback" not in server.log(), server.log()


def failover_rounds(servers, rounds, job_count, chance, say):
    jobs = Jobs(servers, job_count)
    jobs.check_running()
    for number in range(1, rounds + 1):
        end, victim = _interrupt_a_move(servers, jobs, chance)
        [heir] = [
            server
            for server in servers
            if server is not victim and ask(server, "ROLE")[1:3] == ["127.0.0.1", victim.port]
        ]
        wait_for(lambda heir=heir: is_primary(heir), "the failover")
        victim.start()
        wait_for(lambda victim=victim: not is_primary(victim), "the old primary to step down")
        clusters.await_sync(victim)
        _fix(servers)
        say(f"failover {number}: of the {end}; {jobs.check_running()} runs so far")


def _interrupt_a_move(servers, jobs, chance):
    """The victim dies while a slot with jobs is held."""
    while True:
        primaries = sorted(filter(is_primary, servers), key=jobs.slots_of)
        source, target = primaries[-1], chance.choice(primaries[:-1])
        victim = chance.choice([source, target])
        mover = reshard(source, target, jobs.slots_of(source), wait=False)
        with victim.client() as watcher:
            patience = chance.randint(1, 60)
            while patience and mover.poll() is None:
                patience -= watcher.info("cron")["cron_slots_held"] > 0
        if not patience:
            victim.kill()
        mover.wait(WAIT_SECONDS)
        if not patience:
            return "source" if victim is source else "target", victim


def _fix(servers):
    def is_whole():
        time.sleep(0.5)
        tool("fix", address(servers[0]), wait=False).wait(WAIT_SECONDS)
        return clusters.agree(servers)

    wait_for(is_whole, "the fix")
    tool("check", address(servers[0]))
