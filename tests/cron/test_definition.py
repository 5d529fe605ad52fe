"""Sending a job again."""

import pytest

from tests.support.scheduling import HOUR, LOG_SLOT, MINUTE, SECOND, T0, Refused

CHANGED = LOG_SLOT + " -- changed"


@pytest.fixture
def app(s):
    s("ACL", "SETUSER", "app", "on", "~*", "+@all")
    return "app"


def test_an_hourly_job_that_is_sent_every_20_minutes_runs_once_an_hour(s):
    for _ in range(9):
        s("KEYDB.CRON", "j", "REPEAT", HOUR, LOG_SLOT)
        s.live(20 * MINUTE)
    assert s.log() == [HOUR, 2 * HOUR, 3 * HOUR]


def test_the_same_job_again_changes_neither_pause_nor_ttl_nor_owner(s, app):
    s("KEYDB.CRON", "j", "REPEAT", HOUR, LOG_SLOT, 1, "k", "a")
    s("JOB", "PAUSE", "j")
    s("EXPIRE", "j", 5000)
    records = s.journal()
    s("JOB", "SET", "j", "EVERY", HOUR, "EVAL", LOG_SLOT, 1, "k", "a", user=app)
    assert s.journal() == records
    assert (s.info("j", "state", "user"), s("TTL", "j")) == (("paused", "default"), 5000)


@pytest.mark.parametrize(
    "rest", [("EVAL", CHANGED, 0), ("EVAL", LOG_SLOT, 0, "a"), ("TIMEOUT", 5, "EVAL", LOG_SLOT, 0)]
)
def test_other_work_on_the_same_schedule_keeps_slot_and_counters_and_changes_owner(s, app, rest):
    s("KEYDB.CRON", "j", "REPEAT", HOUR, LOG_SLOT)
    s.live(90 * MINUTE)
    s("JOB", "SET", "j", "EVERY", HOUR, *rest, user=app)
    assert s.info("j", "next-run", "runs", "user") == (T0 + 2 * HOUR, 1, "app")


def test_a_changed_schedule_starts_at_its_first_future_slot(s):
    s("KEYDB.CRON", "j", "REPEAT", HOUR, LOG_SLOT)
    s("EXPIRE", "j", 5000)
    s("KEYDB.CRON", "j", "REPEAT", T0 - HOUR - SECOND, MINUTE, LOG_SLOT)
    s.live(MINUTE, step=SECOND)
    assert (s.log(), s("TTL", "j")) == ([59_000], -1)


def test_a_pause_outlasts_updates_unless_the_paused_option_is_dropped(s):
    def send(*options):
        s("JOB", "SET", "j", *options, "EVAL", LOG_SLOT, 0)
        return s.info("j", "state")

    send("EVERY", HOUR)
    s("JOB", "PAUSE", "j")
    assert send("EVERY", HOUR, "JITTER", 5) == send("EVERY", MINUTE) == "paused"
    assert send("EVERY", MINUTE, "PAUSED") == "paused"
    assert send("EVERY", MINUTE) == "active"
    assert send("EVERY", MINUTE, "PAUSED") == "paused"


def test_a_single_that_is_sent_again_starts_over(s):
    for _ in range(5):
        s("KEYDB.CRON", "j", "SINGLE", 100, LOG_SLOT)
        s.live(60)
    s.live(SECOND)
    assert (s.log(), s.scheduler.alarm.armed()) == ([340], 0)


def test_a_job_replaces_a_value_of_another_type_and_its_deadline(s):
    s("SET", "j", "text", "PX", 50)
    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT)
    s.live(100)
    assert (s.log(), s("TYPE", "j")) == ([100], "cron")


def test_jobs_with_one_script_share_it_after_a_restart_too(s):
    script = LOG_SLOT + " --" + "x" * 20_000
    for number in range(50):
        s("KEYDB.CRON", f"j{number}", "REPEAT", HOUR + number, script)
    s = s.restarted()
    jobs = [s.dispatcher.exclusively(lambda call, n=n: call.find(b"j%d" % n)) for n in range(50)]
    assert len({id(job.plan.code) for job in jobs}) == 1
    assert jobs[0].memory_usage() < 1200


def test_ifversion_stores_only_over_the_definition_that_was_read(s):
    def send(*words):
        return s("JOB", "SET", "j", "EVERY", 1000, *words, "EVAL", "return 1", 0)

    send()
    read = s.info("j", "version")
    s.live(3000, 1000)
    s("JOB", "PAUSE", "j")
    assert s.restarted().info("j", "version") == read
    assert send("NOTE", "first", "IFVERSION", read) == "OK"
    assert send("NOTE", "second", "IFVERSION", read) is None
    assert s.info("j", "note") == "first"
    read = s.info("j", "version")
    with pytest.raises(Refused, match="syntax"):
        send("XX", "IFVERSION", read)
    s("DEL", "j")
    assert send("IFVERSION", read) is None
    s("SET", "j", "text")
    assert (send("IFVERSION", read), s("GET", "j")) == (None, "text")


def test_every_part_of_a_definition_changes_its_version(s):
    definitions = [
        "EVERY 1000 EVAL return 0", "EVERY 2000 EVAL return 0", "EVERY 1000 START 5 EVAL return 0",
        "EVERY 1000 EVAL return 1 a", "EVERY 1000 EVAL return 0 a", "EVERY 1000 EVAL return; 0",
        "EVERY 1000 TAG a EVAL return 0", "EVERY 1000 TASK q a", "EVERY 1000 TASK q b",
    ]  # fmt: skip
    versions = set()
    for definition in definitions:
        s("JOB", "SET", "j", *definition.split())
        versions.add(s.info("j", "version"))
    assert len(versions) == len(definitions)
