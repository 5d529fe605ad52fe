"""A clock that jumps ahead, and comes back."""

import pytest

from keydbpy.cron.days import Days
from tests.support.scheduling import (
    DAY,
    HOUR,
    LOG_SLOT,
    MINUTE,
    SECOND,
    T0,
    ManualServer,
    Refused,
    at,
)
from tests.support.servers import wait_for

LOG = ("EVAL", LOG_SLOT, 0)
HOURLY = [("EVERY", HOUR), ("EVERY", HOUR, "START", T0 - DAY), ("CRON", "@hourly")]


def jump_and_return(s, ms=30 * DAY):
    s.clock.step(ms)
    s.run_due()
    s.clock.step(-ms)


def counted(s):
    """`cron_jobs_held`, after a tick."""
    slices = []
    s.scheduler.clock_watch.tick(True, lambda *slice: slices.append(slice))
    while slices:
        stripe, work = slices.pop()
        assert s.dispatcher.try_unit(1 << stripe, work)
    return s.totals()["cron_jobs_held"]


@pytest.mark.parametrize("schedule", HOURLY)
def test_a_job_shows_as_held_until_it_is_rewound(s, schedule):
    s("JOB", "SET", "j", *schedule, *LOG)
    s.live(MINUTE)
    jump_and_return(s)
    s("DEL", "log")
    for server in (s, s.restarted()):
        assert server.info("j", "state") == "held"
        assert "JOB REWIND" in server.info("j", "warning")
        assert server("JOB", "LIST", 0, "STATE", "HELD")[1] == ["j"]
        assert server("JOB", "LIST", 0, "STATE", "ACTIVE")[1] == []
    assert [s("JOB", "REWIND"), s("JOB", "REWIND")] == [1, 0]
    assert s.info("j", "state", "warning", "missed") == ("active", None, 0)
    s.live(2 * HOUR, step=HOUR)
    assert s.log() == [HOUR, 2 * HOUR]


def test_held_jobs_are_counted_and_logged_once(s, caplog):
    for number in range(600):
        s("SELECT", number % 2)
        s("JOB", "SET", f"{{one stripe}}{number}", "EVERY", HOUR, "EVAL", "return 1", 0)
    assert counted(s) == 0
    s.clock.step(DAY)
    s.run_due()
    assert counted(s) == 0
    s.clock.step(-DAY)
    assert counted(s) == counted(s.restarted()) == 600
    caplog.clear()
    assert s("JOB", "REWIND", "MATCH", "*0") == 60
    assert (counted(s), s.totals()["cron_jobs_active"], caplog.messages) == (540, 60, [])
    s.clock.advance(DAY)
    assert counted(s) == 0


def test_the_log_says_what_to_do(s, caplog):
    s("JOB", "SET", "j", "EVERY", HOUR, *LOG)
    jump_and_return(s)
    caplog.clear()
    counted(s)
    assert caplog.messages == [
        "1 job(s) are held by a clock that has gone back. JOB REWIND puts jobs back on schedule"
    ]


def test_jobs_made_paused_or_retried_under_the_wrong_clock_are_rewound_too(s):
    s.clock.step(30 * DAY)
    s("JOB", "SET", "made", "EVERY", HOUR, *LOG)
    s("JOB", "SET", "paused", "CRON", "@hourly", "PAUSED", *LOG)
    s("JOB", "SET", "retried", "AT", 1, "RETRY", 3, SECOND, "EVAL", "error('no')", 0)
    s.run_due()
    s.clock.step(-30 * DAY)
    assert s("JOB", "REWIND") == 3
    assert s.info("paused", "state") == "paused"
    s("JOB", "RESUME", "paused")
    runs = [s.info(name, "next-run") for name in ("made", "paused", "retried")]
    assert runs == [T0 + HOUR, T0 + HOUR, T0]


@pytest.mark.parametrize(
    "schedule",
    [
        ("AT", T0 + 90 * DAY),
        ("EVERY", HOUR, "START", T0 + 90 * DAY),
        ("EVERY", 90 * DAY, "JITTER", 90 * DAY),
        ("CRON", "@hourly", "START", T0 + 90 * DAY),
        ("CRON", "@yearly"),
    ],
)
def test_a_job_that_is_far_off_by_its_own_schedule_is_not_held(s, schedule):
    s("JOB", "SET", "j", *schedule, *LOG)
    jump_and_return(s)
    assert (s.info("j", "state"), s("JOB", "REWIND")) == ("active", 0)


def test_a_small_step_back_holds_nothing(s):
    s("JOB", "SET", "j", "EVERY", 10, *LOG)
    jump_and_return(s, 2 * SECOND)
    assert (s.info("j", "state"), s("JOB", "REWIND")) == ("active", 0)


def test_rewind_takes_only_a_pattern(s):
    with pytest.raises(Refused, match="syntax error"):
        s("JOB", "REWIND", "j")


@pytest.mark.parametrize(("expression", "daily"), [("30 2 * * *", 1), ("* * * * * *", 86_400)])
def test_a_jump_of_centuries_costs_by_months_and_not_by_days(s, monkeypatch, expression, daily):
    s("JOB", "SET", "j", "CRON", expression, "TZ", "America/New_York", *LOG)
    looks, of_month = [], Days.of_month
    monkeypatch.setattr(Days, "of_month", lambda *args: looks.append(1) or of_month(*args))
    days = (at("2227-01-04 00:00") - T0) // DAY
    s.clock.step(days * DAY)
    s.run_due()
    assert s.info("j", "runs", "missed") == (1, days * daily - 1)
    assert len(looks) < days / 10


def test_a_running_server_counts_a_held_job_that_it_has_loaded(start_server):
    ahead = ManualServer(now=at("2100-01-01 00:00"))
    ahead("JOB", "SET", "j", "EVERY", HOUR, *LOG)
    server = start_server("--server-threads", 2)
    server.client().restore("j", 0, ahead("DUMP", "j").encode(errors="surrogateescape"))
    server.stop()
    r = server.start().client()
    wait_for(lambda: r.info("cron")["cron_jobs_held"] == 1)
    assert "held by a clock" in server.log()
    assert r.execute_command("JOB", "REWIND") == 1
    wait_for(lambda: r.info("cron")["cron_jobs_held"] == 0)
    assert 0 < r.execute_command("PTTL", "j", "j") <= HOUR
