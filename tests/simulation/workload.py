"""The jobs and writes of a simulation, and what must be true of any data that they leave."""

from dataclasses import dataclass
from itertools import pairwise

from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import serialize
from keydbpy.datatypes.lists import List

# Two keys, mostly on two shards. ARGV[1] is how many attempts at a slot are to fail.
SCRIPT = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('RPUSH', KEYS[1], string.format('run %d %d %d', redis.job.due, redis.job.attempt, now))
redis.call('INCR', KEYS[2])
if redis.job.attempt <= tonumber(ARGV[1]) then error('as planned') end
"""
SKIP_AFTER_MS = 1000


@dataclass
class Spec:
    """A job. Its log lists its runs and pauses, and is begun in the unit that creates it."""

    name: bytes
    db: int
    start: int
    every: int
    once: bool = False
    misfire: str = "ONCE"
    jitter: int = 0
    retries: int = 0
    failures: int = 0
    limit: int = 0

    @property
    def log(self):
        return self.name + b":log"

    def creation(self):
        tail = [SCRIPT, 2, self.log, self.name + b":count", self.failures]
        options = ["MISFIRE", self.misfire] if self.misfire != "ONCE" else []
        options += ["JITTER", self.jitter] if self.jitter else []
        options += ["RETRY", self.retries, 40] if self.retries else []
        options += ["LIMIT", self.limit] if self.limit else []
        if options:
            create = ["JOB", "SET", self.name, "EVERY", self.every, "START", self.start]
            create += [*options, "EVAL"]
        else:
            mode = "SINGLE" if self.once else "REPEAT"
            create = ["KEYDB.CRON", self.name, mode, self.start, self.every]
        return [[*create, *tail], ["RPUSH", self.log, "created"]]

    def pausing(self):
        return [["JOB", "PAUSE", self.name], ["RPUSH", self.log, "pause"]]

    def resuming(self):
        return [["JOB", "RESUME", self.name], ["RPUSH", self.log, "resume"]]


def random_spec(chance, number, now):
    spec = Spec(b"job%d" % number, chance.randrange(2), now, chance.randint(400, 2500))
    kind = chance.random()
    spec.once = kind < 0.25
    if kind > 0.4:
        spec.misfire = chance.choice(["ONCE", "SKIP", "ALL"])
        spec.jitter = chance.choice([0, spec.every // 2])
        spec.retries = chance.choice([0, 0, 2])
        spec.limit = chance.choice([0, 0, 3])
    spec.failures = chance.choice([0, 1, 3] if spec.retries else [0, 0, 0, 1])
    return spec


def random_write(chance):
    key, other = f"k{chance.randrange(4)}", f"k{chance.randrange(4)}"
    return chance.choice(
        [
            ["INCR", "counter"],
            ["APPEND", key, "x"],
            ["SET", key, chance.random(), "PX", chance.randint(1, 2000)],
            ["SET", "large", "x" * chance.randint(1, 12_000)],
            ["RENAME", key, other],
            ["MOVE", key, chance.randrange(2)],
            ["DEL", key],
        ]
    )


def contents(process):
    """All of a server's data, in a form that can be compared."""
    data = {(db, key): (_plain(value), deadline) for db, key, value, deadline in process.entries()}
    letters = process.engine.dead_letters.all()
    return data | {(db, letter.name, "dead"): letter.data for db, letter in letters}


def _plain(value):
    if isinstance(value, Job):
        return serialize(value)
    return tuple(value.elements()) if isinstance(value, List) else bytes(value)


def check_jobs(process, specs):
    """This holds for every prefix of the journal, so on replicas and after any crash too."""
    data = {(db, key): value for db, key, value, _ in process.entries()}
    for spec in specs:
        job, log = data.get((spec.db, spec.name)), data.get((spec.db, spec.log))
        if log is None:
            assert job is None, f"{spec} exists without the rest of its transaction"
            continue
        lines = log.elements()
        runs = [tuple(map(int, line.split()[1:])) for line in lines if line.startswith(b"run")]
        count = int(data.get((spec.db, spec.name + b":count"), 0))
        assert count == len(runs), f"{spec} has half of a run"
        _check_runs(spec, runs)
        _check_pauses(spec, lines)
        is_dead = process.engine.dead_letters.find(spec.db, spec.name) is not None
        assert is_dead == bool(spec.once and spec.failures and runs), f"{spec} and its dead letter"
        _check_counters(spec, job, runs, was_paused=b"pause" in lines)


def _check_runs(spec, runs):
    for due, attempt, started in runs:
        assert due > spec.start and (due - spec.start) % spec.every == 0, f"{spec} is off its grid"
        assert started >= due, f"{spec} ran {due} early"
        assert attempt <= min(spec.retries, spec.failures) + 1, f"{spec} retried {due} too often"
        if spec.misfire == "SKIP" and attempt == 1:
            assert started - due <= SKIP_AFTER_MS + spec.jitter, f"{spec} did not skip {due}"
    for (due, attempt, _), (next_due, next_attempt, _) in pairwise([(0, 0, 0), *runs]):
        in_order = next_attempt == attempt + 1 if next_due == due else next_attempt == 1
        assert next_due >= due and in_order, f"{spec} ran slot {next_due} twice: {runs}"


def _check_pauses(spec, lines):
    for line, following in pairwise(lines):
        assert not (line == b"pause" and following.startswith(b"run")), f"{spec} ran while paused"


def _check_counters(spec, job, runs, was_paused):
    slots = sum(attempt == 1 for _, attempt, _ in runs)
    limit = 1 if spec.once else spec.limit
    if job is None:
        assert limit and slots == limit, f"{spec} is gone after {slots} slots"
        return
    assert not limit or slots < limit + bool(job.tally.attempts), f"{spec} has outlived its limit"
    assert (job.tally.slots_run, job.tally.runs) == (slots, len(runs)), (
        f"{spec} disagrees with {runs}"
    )
    assert job.tally.failures >= sum(attempt <= spec.failures for _, attempt, _ in runs)
    passed = (job.slot - spec.start) // spec.every - 1
    if was_paused:
        assert slots + job.tally.missed <= passed, f"{spec} has counted a slot twice"
    else:
        assert slots + job.tally.missed == passed, (
            f"{spec} has a slot that is neither run nor missed"
        )
        # A pause counts the slots that were still to be made up as missed; nothing else may.
        assert spec.misfire != "ALL" or job.tally.missed == 0, f"{spec} has missed a slot"
