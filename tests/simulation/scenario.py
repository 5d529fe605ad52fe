"""One seed's story: three servers, their jobs, and things going wrong."""

import logging
from collections import Counter
from contextlib import contextmanager

from keydbpy.config.settings.cron import CRON_ENABLED
from keydbpy.log import log
from tests.simulation.tasks import Runners, check_tasks, random_task
from tests.simulation.workload import check_jobs, contents, random_spec, random_write
from tests.simulation.world import World

EVENTS = 24


class SeedFailed(AssertionError):
    pass


def run_seed(seed, tasks=False):
    """Returns the scenario, for its counts."""
    scenario = TaskScenario(seed) if tasks else Scenario(seed)
    try:
        with no_logged_errors():
            scenario.play()
    except Exception as error:
        story = "\n".join(scenario.story)
        raise SeedFailed(
            f"{story}\nseed {seed} failed: {error!r}\n"
            f"run it again with: tools/simulate --first {seed} --seeds 1{' --tasks' * tasks}"
        ) from error
    return scenario


@contextmanager
def no_logged_errors(exceptions_only=False):
    """A server logs a bug, or a stream that does not apply, and recovers. Here that fails."""
    faults = []

    def note(record):
        if record.exc_info:
            faults.append(record.exc_info[1])
        elif not exceptions_only:
            faults.append(AssertionError(record.getMessage()))
        return False

    level = log.level
    log.setLevel(logging.ERROR)
    log.addFilter(note)
    try:
        yield
    finally:
        log.removeFilter(note)
        log.setLevel(level)
        if faults:
            raise faults[0]


class Scenario:
    new_spec = staticmethod(random_spec)

    def __init__(self, seed):
        self.world = World(seed)
        self.chance = self.world.chance
        self.story = []
        self.specs = []
        self._data_at = {}

    def play(self):
        self._begin()
        events = [
            *[self.kill, self.cut_power, self.die_at_the_disk, self.restart, self.restart],
            *[self.rewrite, self.rewrite, self.break_disk, self.step_clock, self.stand_still],
            *[self.cut_link, self.isolate, self.mend, self.mend, self.promote, self.follow],
            *[self.fail_over, self.add_job, self.pause_or_resume, self.pause_or_resume],
        ]
        for _ in range(EVENTS):
            event, machine = self.chance.choice(events), self.chance.choice(self.world.machines)
            self.story.append(f"{machine.clock.monotonic():7.3f} {event.__name__} {machine.port}")
            event(machine)
            for _ in range(self.chance.randint(1, 3)):
                self._work()
                self.world.turn(self.chance.randint(1, 300))
        self.story.append("the end")
        self._end()

    def _work(self):
        self._leader().ask(*random_write(self.chance), db=self.chance.randrange(2))

    def _begin(self):
        for _ in range(3):
            self.world.add(
                appendfsync=self.chance.choice(["always", "everysec", "no"]),
                server_threads=self.chance.randint(1, 3),
            )
        first, second, third = self.world.machines
        second.follow(first)
        third.follow(self.chance.choice([first, second]))
        for _ in range(3):
            self.add_job(first)
        self.world.run_for(self.chance.choice([0, 1000]))

    # Crashes.

    def kill(self, machine):
        if machine.process is not None:
            self._crash_and_restart(machine, machine.kill, loses_nothing=True)

    def cut_power(self, machine):
        if machine.process is not None:
            safe = machine.settings["appendfsync"] == "always"
            self._crash_and_restart(machine, machine.cut_power, loses_nothing=safe)

    def die_at_the_disk(self, machine):
        """In the middle of a commit, a rewrite or a sync. It stays down for a while."""
        if machine.process is not None:
            machine.process.disk.fuse = self.chance.randint(0, 12)

    def restart(self, _):
        for machine in self.world.machines:
            if machine.process is None:
                if self.chance.random() < 0.5:
                    machine.cut_power()
                self._start(machine)

    def _crash_and_restart(self, machine, crash, loses_nothing):
        journal = machine.process.engine.journal
        stored = journal.committed == journal.appended
        before = self._check(machine)
        crash()
        self.world.pass_time(self.chance.choice([0, 100, 4000]))
        after = self._start(machine)
        assert after == before or not (loses_nothing and stored), "a restart lost stored writes"

    def _start(self, machine):
        machine.settings["server-threads"] = self.chance.randint(1, 3)
        return self._check(machine.start())

    # The disk, the clock and the network.

    def rewrite(self, machine):
        machine.ask(self.chance.choice(["BGREWRITEAOF", "BGREWRITEAOF", "BGSAVE"]))

    def break_disk(self, machine):
        machine.storage.failing = True

    def step_clock(self, machine):
        machine.clock.step(self.chance.randint(-3000, 5000))

    def stand_still(self, _):
        self.world.pass_time(self.chance.randint(1000, 5000))

    def cut_link(self, machine):
        for connection in machine.process.connections if machine.process else ():
            connection.cut()

    def isolate(self, machine):
        machine.isolated = True

    def mend(self, _):
        for machine in self.world.machines:
            machine.isolated = machine.storage.failing = False

    # Roles. For a while there may be several primaries, or none.

    def promote(self, machine):
        machine.ask("REPLICAOF", "NO", "ONE")
        for other in self.world.machines:
            if other is not machine and self.chance.random() < 0.7:
                other.follow(machine)

    def follow(self, machine):
        machine.follow(self.chance.choice([m for m in self.world.machines if m is not machine]))

    def fail_over(self, _):
        self._leader().ask("FAILOVER", "TIMEOUT", 1500)

    # Jobs.

    def add_job(self, _):
        leader = self._leader()
        self.specs.append(self.new_spec(self.chance, len(self.specs), leader.clock.now_ms()))
        leader.transact(*self.specs[-1].creation(), db=self.specs[-1].db)

    def pause_or_resume(self, _):
        leader, spec = self._leader(), self.chance.choice(self.specs)
        job = self._jobs_of(leader).get(spec.name)
        if job is not None and not spec.once:
            leader.transact(*(spec.resuming() if job.paused else spec.pausing()), db=spec.db)

    def _jobs_of(self, machine):
        names = {spec.name for spec in self.specs}
        entries = machine.process.entries() if machine.process else ()
        return {key: value for _, key, value, _ in entries if key in names}

    def _leader(self):
        machines = self.world.machines
        leaders = [m for m in machines if m.process and not m.process.replication.role.upstream]
        return self.chance.choice(leaders or machines)

    # Checks.

    def _check_jobs(self, machine):
        check_jobs(machine.process, self.specs)

    def _check(self, machine):
        self._check_jobs(machine)
        data = contents(machine.process)
        position = machine.process.engine.journal.position()
        if position is not None:
            known = self._data_at.setdefault((position.history, position.offset), data)
            assert data == known, "one replication id and offset stand for two data sets"
        return data

    def _end(self):
        """With all faults mended, every job runs again and every server ends up the same."""
        world = self.world
        self.mend(None)
        self.restart(None)
        for machine in world.machines:
            machine.process.disk.fuse = float("inf")
            machine.take_turn()
            machine.ask("FAILOVER", "ABORT")
            self._check(machine)
        primary, *replicas = self.chance.sample(world.machines, 3)
        primary.ask("REPLICAOF", "NO", "ONE")
        replicas[0].follow(primary)
        replicas[1].follow(self.chance.choice([primary, replicas[0]]))
        waiting = [(job, job.tally.runs) for job in self._jobs_of(primary).values()]
        world.run_until(lambda: self._have_run(primary, waiting), "every job to run again", ms=400)
        primary.process.config.set(CRON_ENABLED, False)
        world.settle(primary, *replicas)
        data = self._check(primary)
        for replica in replicas:
            assert self._check(replica) == data, f"replica {replica.port} has not converged"

    def _have_run(self, primary, waiting):
        return all(job.paused or job.tally.runs > runs for job, runs in waiting)


class TaskScenario(Scenario):
    """The same faults, with tasks in place of scripts."""

    new_spec = staticmethod(random_task)

    def __init__(self, seed):
        super().__init__(seed)
        self.runners = Runners(self.chance)
        self.statuses = Counter()

    def _work(self):
        self.runners.work(self._leader())

    def _check_jobs(self, machine):
        self.statuses = check_tasks(machine.process, self.specs)

    def _have_run(self, primary, waiting):
        self.runners.finish_all(primary)
        # A one-shot may also end by being too late.
        return super()._have_run(primary, [(job, runs) for job, runs in waiting if job.timer])
