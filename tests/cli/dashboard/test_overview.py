import pytest
import redis

from keydbpy.cli.dashboard import charts, troubles
from keydbpy.cli.dashboard.backend import Ref
from tests.support.servers import wait_for

NOW = 1_800_000_000_000


@pytest.fixture(autouse=True)
def fresh_totals(r):
    r.config_resetstat()


def fail(send, name):
    with pytest.raises(redis.ResponseError):
        send("RUN", name)


def test_the_worst_failures_are_named_and_the_rest_counted(visitor, job, send):
    for number in range(8):
        job(f"j{number}", script=f"error('cause {number}', 0)")
        fail(send, f"j{number}")
    fail(send, "j2")
    text = visitor.get("/").text
    assert "8 things need attention failing j2 cause 2 2 in a row, never ok" in text
    assert "failing 3 more jobs" in text
    assert "The last 2 runs failed cause 2 (line 1)" in visitor.get("/job?name=j2").text


def test_a_job_without_a_name_has_a_link_and_its_error_is_whole(visitor, job, send):
    job("", script="error('no such script: backup', 0)")
    fail(send, "")
    assert "failing (no name) no such script: backup never ok" in visitor.get("/").text


def test_what_a_user_may_not_ask_is_not_shown_as_nothing(visitor, job, user):
    job("j")
    user("~*", "+job|info", "+job|list")
    text = visitor.post("/login", {"user": "ann", "password": "secret"}).text
    assert "cannot see whether jobs are on time" in text and "Jobs- Failing-" in text
    assert "Nothing is scheduled" not in text and "0 failed" not in text


def test_a_job_that_its_failures_have_paused_is_trouble_and_another_paused_job_is_not(visitor, job):
    job("resting", "EVERY", 1000, "PAUSED")
    assert "Everything is on time" in visitor.get("/").text
    job("gave-up", "EVERY", 20, "PAUSE-AFTER", 2, script="error('broken', 0)")
    wait_for(lambda: "stopped gave-up broken paused after 2 failures" in visitor.get("/").text)


def test_missed_slots_are_shown_with_their_cause(visitor, send):
    send("SET", "j", "EVERY", 20, "TASK", "q", "")
    wait_for(lambda: "did not run: no runner had taken the previous run" in visitor.get("/").text)


def test_a_scheduler_that_is_off_comes_first(visitor, job, configure):
    job("j")
    configure("cron-enabled", "no")
    assert "attention stopped No job runs cron-enabled is off" in visitor.get("/").text


@pytest.mark.slow
def test_a_replica_does_not_claim_that_jobs_are_on_time(server, visitor, job, r, start_server):
    primary = start_server()
    primary.client().execute_command("JOB", "SET", "j", "EVERY", 3_600_000, "EVAL", "return 1", 0)
    r.replicaof("127.0.0.1", primary.port)
    try:
        wait_for(lambda: "Nothing is failing This server is a replica" in visitor.get("/").text)
        assert "read only replica" in visitor.post("/do/pause?name=j").text
    finally:
        r.replicaof("NO", "ONE")


@pytest.mark.parametrize(
    ("waited", "running", "takers", "why"),
    [(4999, 0, 0, ""), (5000, 0, 0, "No runner"), (5000, 1, 0, "all busy"), (5000, 0, 1, "rights")],
)
def test_a_queue_that_is_backed_up_says_why(waited, running, takers, why):
    queue = {"oldest-waiting": NOW - waited, "running": running, "takers": takers}
    said = troubles.why_waiting(queue, NOW)
    assert why in said and bool(said) == bool(why)


def test_held_jobs_and_a_failing_disk_are_trouble():
    figures = {"cron_status": "running", "cron_jobs_held": 3, "aof_last_write_status": "err"}
    found = [(trouble.subject, trouble.link) for trouble in troubles.of_server(figures)]
    assert found == [("The disk", ""), ("3 jobs", "/jobs?state=held")]


def step(age, runs=0, failures=0, missed=0, late=0):
    counts = {"start": NOW - age, "runs": runs, "failures": failures, "missed": missed}
    return counts | {f"lateness-{name}-us": late for name in ("p50", "p99", "max")}


def test_only_the_last_minute_counts_as_late_and_the_slowest_job_is_named():
    lateness = troubles.recent_lateness([step(70_000, late=9**9), step(0, late=2_000_000)], NOW)
    why = troubles.of_lateness(lateness, {Ref(0, b"hog"): 3_000_000}).why
    assert why == "Up to 2s after their time. The slowest job, hog, has taken 3s."


def test_charts_put_each_step_in_its_place_and_show_a_single_failure():
    steps = [step(900_000, runs=7), step(20_000, runs=10**6, failures=1), step(0, 500_000, 0, 3)]
    (runs, failures, _), reach = charts.of_trend("minutes", steps, NOW)
    assert (reach, len(runs.columns), runs.figure) == (600_000, 60, "1,500,000")
    assert [column and column.bars for column in runs.columns[-3:]] == [
        [("runs", 100), ("failed", 2.5)], None, [("runs", 50)]
    ]  # fmt: skip
    assert (failures.figure, failures.top) == ("1 failed, 3 missed", "3 per 10s")
