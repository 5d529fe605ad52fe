"""The tasks of a simulation, runners that stall and vanish, and what must be true of the data."""

from collections import Counter
from dataclasses import dataclass

from keydbpy.cron.history import rows_of
from keydbpy.datatypes import job_rows as rows
from keydbpy.datatypes.job_format import deserialize
from keydbpy.protocol.replies import ErrorReply
from tests.simulation.workload import contents

# A runner logs what the server grants it in the same record, so any prefix has both or neither.
NOW = "local t = redis.call('TIME') local now = t[1] * 1000 + math.floor(t[2] / 1000)"
TAKE = f"""{NOW}
local taken = {{}}
for _, run in ipairs(redis.call('JOB', 'TAKE', 'q', 'COUNT', 3, 'LEASE', ARGV[1])) do
  local line = string.format('TAKE %s %d %d %s', run[6], now + ARGV[1], run[8], run[4])
  redis.call('RPUSH', run[2] .. ':log', line)
  table.insert(taken, {{run[2], run[6]}})
end
return taken
"""
REPORT = f"""{NOW}
local reply = redis.call('JOB', ARGV[1], KEYS[1], unpack(ARGV, 2))
local left = ARGV[1] == 'EXTEND' and reply or 0
redis.call('RPUSH', KEYS[2], string.format('%s %s %d %d', ARGV[1], ARGV[2], now + left, now))
"""
BACKFILLED = 3


@dataclass
class TaskSpec:
    name: bytes
    db: int
    start: int
    every: int
    once: bool
    overlap: str
    options: list
    backfills: bool

    @property
    def log(self):
        return self.name + b":log"

    def creation(self):
        schedule = ["EVERY", self.every, "START", self.start]
        schedule = ["AT", self.start + self.every] if self.once else schedule
        options = ["OVERLAP", self.overlap, "HISTORY", 1000, *self.options]
        requests = [["JOB", "SET", self.name, *schedule, *options, "TASK", "q", "payload"]]
        if self.backfills:
            first = self.start - BACKFILLED * self.every
            requests.append(["JOB", "BACKFILL", self.name, first, self.start - 1])
        return [*requests, ["RPUSH", self.log, "created"]]

    def pausing(self):
        return [["JOB", "PAUSE", self.name], ["RPUSH", self.log, "pause"]]

    def resuming(self):
        return [["JOB", "RESUME", self.name]]


def random_task(chance, number, now):
    once = chance.random() < 0.3
    choices = [["RETRY", 2, 200], ["TIMEOUT", 900], ["MISFIRE", chance.choice(["ALL", "SKIP"])]]
    options = [word for option in choices if chance.random() < 0.4 for word in option]
    overlap = chance.choice(["SKIP", "WAIT", "ALLOW", "REPLACE"])
    return TaskSpec(
        b"task%d" % number, chance.randrange(2), now, chance.randint(400, 2500), once, overlap,
        options, backfills=not once and chance.random() < 0.3,
    )  # fmt: skip


class Runners:
    """They ask whichever server they please, and never forget a token."""

    def __init__(self, chance):
        self.counts = Counter()
        self._chance = chance
        # Each is a database, a job and a token.
        self._held = []
        self._old = []

    def work(self, machine):
        chance = self._chance
        self._take(machine, chance.randrange(2))
        for lease in [lease for lease in self._held if chance.random() < 0.6]:
            word = chance.choice(["DONE", "DONE", "DONE", "FAIL", "EXTEND", "vanish"])
            if word != "vanish":
                self._report(machine, word, *lease)
            if word != "EXTEND":
                self._held.remove(lease)
                self._old.append(lease)
        if self._old and chance.random() < 0.3:
            word = chance.choice(["DONE", "FAIL", "EXTEND"])
            self._report(machine, word, *chance.choice(self._old[-8:]), is_suspect=True)

    def finish_all(self, machine):
        for db in range(2):
            self._take(machine, db)
        while self._held:
            self._report(machine, "DONE", *self._held.pop())

    def _take(self, machine, db):
        reply = machine.ask("EVAL", TAKE, 0, self._chance.choice([300, 1500]), db=db)
        self._held += [(db, *run) for run in reply] if isinstance(reply, list) else []

    def _report(self, machine, word, db, name, token, is_suspect=False):
        process = machine.process
        before = process and (process.engine.journal.appended, is_suspect and contents(process))
        more = ["no"] if word == "FAIL" else []
        reply = machine.ask("EVAL", REPORT, 2, name, name + b":log", word, token, *more, db=db)
        if isinstance(reply, ErrorReply) and reply.text.startswith(b"STALE"):
            self.counts["stale"] += 1
            after = (process.engine.journal.appended, is_suspect and contents(process))
            assert after == before, "a stale token has changed something"
        elif reply is None:
            self.counts[word] += 1


def check_tasks(process, specs):
    """This holds for every prefix of the journal. Returns how many rows have each status."""
    data = {(db, key): value for db, key, value, _ in process.entries()}
    statuses, indexed = Counter(), Counter()
    for spec in specs:
        job, log = data.get((spec.db, spec.name)), data.get((spec.db, spec.log))
        letter = process.engine.dead_letters.find(spec.db, spec.name)
        if log is None:
            assert job is letter is None, f"{spec} exists without the rest of its transaction"
            continue
        lines = [line.split() for line in log.elements()]
        done = _check_leases(spec, lines)
        if job is None:
            assert spec.once and len(done) + bool(letter) == 1, f"{spec} is gone after {done}"
            job = letter and deserialize(letter.data)
        else:
            indexed.update(_check_index(spec, job))
        if job is not None:
            _check_outcomes(spec, job, done, was_paused=[b"pause"] in lines)
            statuses.update(rows.STATUS_NAMES[row.status] for row in rows_of(job.tally))
    queues = process.scheduler.queues
    assert (queues.waiting, queues.running) == (indexed["waiting"], indexed["running"])
    return statuses


def _check_leases(spec, lines):
    """Only a slot's latest token was heard, once and in time. Returns the slots that are done."""
    leases, ids, done = {}, {}, []
    for word, token, until, *rest in (line for line in lines if len(line) > 1):
        if word == b"TAKE":
            due = int(rest[0])
            assert due not in done, f"{spec} offered {due} after it was done"
            assert ids.setdefault(due, rest[1]) == rest[1], f"{spec} has two ids for {due}"
            leases = {t: lease for t, lease in leases.items() if lease[0] != due}
            # Unless runs may overlap, one is taken only when all others have ended.
            leases = (leases if spec.overlap == "ALLOW" else {}) | {token: (due, int(until))}
            continue
        assert token in leases, f"{spec} accepted {word} with a stale token"
        due, deadline = leases.pop(token)
        assert int(rest[0]) < deadline, f"{spec} accepted {word} after the lease's end"
        if word == b"EXTEND":
            leases[token] = (due, int(until))
        elif word == b"DONE":
            done.append(due)
    assert len(set(ids.values())) == len(ids), f"{spec} has one id for two slots"
    return done


def _check_index(spec, job):
    runs = list(job.tally.dossier.runs.values())
    waiting = sum(run.place is not None for run in runs)
    running = sum(run.secret != 0 for run in runs)
    assert spec.overlap == "ALLOW" or waiting + running <= 1, f"{spec} overlaps"
    return {"waiting": waiting, "running": running}


def _check_outcomes(spec, job, done, was_paused):
    """Each slot that has come is open, or has exactly one outcome."""
    history, dossier = rows_of(job.tally), job.tally.dossier
    succeeded = [row.due for row in history if row.status == rows.SUCCEEDED]
    assert sorted(succeeded) == sorted(done), f"{spec} disagrees with its runners"
    ends = succeeded + [run.due for run in (dossier.runs.values() if dossier else ())]
    ends += [row.due for row in history if row.status in (rows.REPLACED, rows.SKIPPED)]
    # A failure is the outcome unless a retry followed.
    failures = Counter(row.due for row in history if row.status == rows.FAILED)
    assert all(count <= job.plan.retries + 1 for count in failures.values()), f"{spec} retried"
    for due, count in failures.items():
        ends += [due] if due not in ends or count > job.plan.retries else []
    missed = [row for row in history if row.status == rows.MISSED]
    if not spec.once:
        assert sum(row.slots for row in missed) == job.tally.missed, f"{spec} hides a miss"
    ends += [due for row in missed for due in range(row.due, row.through + 1, spec.every)]
    first = spec.start + spec.every
    come = list(range(first, min(job.slot, first + 1) if spec.once else job.slot, spec.every))
    if spec.backfills:
        end = dossier.backfill.next if dossier.backfill else spec.start
        come[:0] = range(spec.start - BACKFILLED * spec.every, end, spec.every)
    if was_paused:
        assert len(set(ends)) == len(ends) and set(ends) <= set(come), f"{spec} has {ends}"
    else:
        assert sorted(ends) == come, f"{spec} has the outcomes {sorted(ends)} for {come}"
