import random
from pathlib import Path

import msgpack
import pytest

from keydbpy.datatypes.job_format import apply_step, deserialize, serialize
from keydbpy.datatypes.job_rows import FAILED
from keydbpy.datatypes.job_tally import latest_runs
from tests.support.scheduling import HOUR, T0, ManualServer

JOB = (Path(__file__).parent / "job-v1.bin").read_bytes()
JOB_2 = (Path(__file__).parent / "job-v2.bin").read_bytes()
TASK = (Path(__file__).parent / "job-v2-task.bin").read_bytes()
STEP = (Path(__file__).parent / "job-step-v1.bin").read_bytes()


@pytest.mark.parametrize("stored", [JOB, JOB_2], ids=["1", "2"])
def test_a_job_of_each_version_is_read_with_all_its_state(stored):
    job = deserialize(stored)
    plan = job.plan
    assert (plan.expression, plan.zone, plan.code) == (b"@hourly", b"Asia/Tokyo", b"error('x')")
    assert (plan.limit, plan.retries, plan.backoff, plan.timeout) == (9, 2, 500, 77)
    assert (job.keys, job.args, job.user) == ((b"k",), (b"a", b"\xff"), b"default")
    assert (job.tally.retry_slot, job.tally.attempts, job.slot) == (T0 + 3 * HOUR, 1, T0 + 4 * HOUR)
    assert (job.tally.runs, job.tally.failures, job.tally.missed, job.next_run) == (
        1,
        1,
        2,
        T0 + 3 * HOUR + 500,
    )
    assert not job.in_transit
    assert serialize(job) == serialize(job.copy())
    assert msgpack.unpackb(serialize(job)[1:]) == msgpack.unpackb(JOB_2[1:])


def test_a_task_is_read_with_its_runs_its_backfill_and_its_rows():
    s = ManualServer(T0 + 4 * HOUR)
    s.client.replaying = True
    s("KEYDBPY.JOB", "j", "PUT", TASK)
    assert s.info("j", "queue", "payload", "overlap", "tags", "except", "created") == (
        "q", "load", "allow", ["t"], ["2027-12-25"], T0,
    )  # fmt: skip
    assert [run["state"] for run in s.info("j", "open-runs")] == ["retrying", "running", "waiting"]
    assert s.info("j", "backfill")["left"] == 2
    assert s.history("j", "status", "result", "error") == [
        ("ok", "fine", None), ("missed", None, None), ("failed", None, "no"),
    ]  # fmt: skip
    assert serialize(deserialize(TASK).copy()) == TASK


def test_a_step_of_version_1_is_applied():
    job = deserialize(JOB)
    apply_step(job, STEP)
    assert (job.tally.runs, job.tally.attempts, job.next_run) == (2, 2, T0 + 3 * HOUR + 1500)
    newest = latest_runs(job.tally)[0]
    assert (newest.due, newest.attempt, newest.status) == (T0 + 3 * HOUR, 2, FAILED)


def test_a_later_version_is_refused_by_name():
    with pytest.raises(ValueError, match="format 3"):
        deserialize(b"\x03" + JOB_2[1:])


def test_a_field_of_a_later_server_is_refused_by_name():
    fields = msgpack.unpackb(JOB_2[1:]) | {"priority": 1}
    with pytest.raises(ValueError, match="this server lacks: 'priority'"):
        deserialize(JOB_2[:1] + msgpack.packb(fields))


@pytest.mark.parametrize("stored", [JOB, JOB_2, TASK], ids=["1", "2", "task"])
def test_a_damaged_job_is_refused_or_else_can_be_shown_run_and_stored_again(stored):
    chance, s, accepted = random.Random(1), ManualServer(T0 + 9 * HOUR), 0
    s.client.replaying = True
    for _ in range(1500):
        data = bytearray(stored)
        for _ in range(chance.randint(1, 2)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        data = bytes(data[: chance.choice([len(data)] * 9 + [chance.randrange(len(data))])])
        try:
            deserialize(data)
        except ValueError:
            continue
        accepted += 1
        s("KEYDBPY.JOB", "j", "PUT", data)
        s("JOB", "INFO", "j")
        s.run_due()
        job = s.dispatcher.exclusively(lambda call: call.find(b"j"))
        assert job is None or deserialize(serialize(job)).slot == job.slot
    assert 100 < accepted < 1400
