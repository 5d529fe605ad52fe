import re
from collections import Counter
from functools import partial

import pytest

from keydbpy.cron.history import latest_run
from keydbpy.cron.registry import hint_of
from keydbpy.protocol.replies import OK
from keydbpy.replication.history import History
from tests.simulation.scenario import SeedFailed, run_seed
from tests.simulation.workload import contents
from tests.simulation.world import Process

SEEDS = 200
BATCH = 20
TASK_SEEDS = 15


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, SEEDS, BATCH))
def test_every_slot_is_run_once_or_missed_and_replicas_converge(first):
    for seed in range(first, first + BATCH):
        assert run_seed(seed).specs


def test_each_slot_of_a_task_has_one_outcome_and_no_stale_token_changes_anything():
    seen = Counter()
    for seed in range(TASK_SEEDS):
        scenario = run_seed(seed, tasks=True)
        seen += scenario.statuses + scenario.runners.counts
    assert seen.keys() >= {b"ok", b"failed", b"lost", b"replaced", b"missed", "stale", "EXTEND"}


def test_a_seed_tells_the_same_story_every_time():
    def outcome(scenario):
        machines = scenario.world.machines
        return scenario.story, [(contents(one.process), one.info()) for one in machines]

    assert outcome(run_seed(7)) == outcome(run_seed(7))


def first_failure(tasks=False):
    with pytest.raises(SeedFailed, match=r"seed \d+ failed") as failure:
        for seed in range(SEEDS):
            run_seed(seed, tasks)
    return str(failure.value)


def plant(monkeypatch, bug):
    """It is called after each command. Compiled classes cannot be patched."""
    start = Process.__init__

    def start_with_the_bug(self, world, machine):
        start(self, world, machine)
        self.engine.hooks.after_command.listen(partial(bug, self))

    monkeypatch.setattr(Process, "__init__", start_with_the_bug)


def record_writes_ahead_of_the_advance(process, call, command, args, reply):
    """After a job's last write, put its writes in a record of their own."""
    effects, databases = call.unit.effects, call.unit.effect_databases
    if command.name == "incr" and len(effects) > 1 and effects[0][0] == b"KEYDBPY.JOB":
        process.engine.journal.append(databases[1:], effects[1:], False)
        del effects[1:], databases[1:]


def test_it_catches_a_run_that_is_recorded_apart_from_its_advance(monkeypatch):
    plant(monkeypatch, record_writes_ahead_of_the_advance)
    assert re.search("twice|disagrees|outlived", first_failure())


def test_it_catches_a_replica_resuming_from_beyond_a_branch(monkeypatch):
    def passes_through(self, other_id, offset):
        return other_id in (self.id, self.parent)

    monkeypatch.setattr(History, "passes_through", passes_through)
    assert re.search("Cannot take the data|two data sets|converged", first_failure())


def reopen_a_run_that_was_retried(process, call, command, args, reply):
    job = call.find(args[2]) if command.name == "job|done" and reply is OK else None
    if job is not None and (row := latest_run(job.tally)).attempt > 1:
        tasks = process.scheduler.visitor_for(process.dispatcher).runner.tasks
        tasks.open_extra(call, hint_of(job), job, row.due, row.trigger, 0)


def test_it_catches_a_run_that_is_offered_again_after_it_is_done(monkeypatch):
    plant(monkeypatch, reopen_a_run_that_was_retried)
    assert re.search("after it was done|has the outcomes", first_failure(tasks=True))
