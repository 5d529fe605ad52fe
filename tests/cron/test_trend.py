import pytest

from tests.support.scheduling import DAY, HOUR, MINUTE, SECOND, T0, Refused


def live(s, ms, step=SECOND):
    for _ in range(ms // step):
        s.live(step)
        s.scheduler.trend.tick()


def trend(s, span, *fields):
    return [tuple(step[field] for field in fields) for step in s("JOB", "TREND", span)]


def test_each_step_has_its_own_runs_failures_misses_and_lateness(s):
    s("JOB", "SET", "good", "EVERY", SECOND, "EVAL", "return 1", 0)
    s("JOB", "SET", "bad", "EVERY", 5 * SECOND, "LIMIT", 2, "EVAL", "error()", 0)
    live(s, 19 * SECOND)
    live(s, 3400, step=3400)
    live(s, 7600, step=7600)
    live(s, 10 * SECOND)
    assert trend(s, "minutes", "start", "runs", "failures", "missed", "lateness-max-us") == [
        (T0, 10, 1, 0, 0),
        (T0 + 10 * SECOND, 11, 1, 0, 0),
        (T0 + 20 * SECOND, 1, 0, 2, 2_400_000),
        (T0 + 30 * SECOND, 10, 0, 7, 7_000_000),
        (T0 + 40 * SECOND, 1, 0, 0, 10),
    ]
    lateness = ("lateness-p50-us", "lateness-p99-us")
    assert trend(s, "HOUR", "runs", "missed", *lateness) == [(33, 9, 10, 7_000_000)]


def test_the_trend_keeps_a_bounded_number_of_steps(s):
    live(s, 2 * DAY, step=20 * MINUTE)
    live(s, HOUR, step=10 * SECOND)
    assert [len(s("JOB", "TREND", span)) for span in ("MINUTES", "HOUR", "DAY")] == [60, 60, 72]
    with pytest.raises(Refused, match="MINUTES, HOUR or DAY"):
        s("JOB", "TREND", "WEEK")


def test_a_reset_empties_the_trend_and_a_clock_set_back_drops_its_future(s):
    s("JOB", "SET", "j", "EVERY", SECOND, "EVAL", "return 1", 0)
    live(s, 15 * SECOND)
    s.scheduler.reset_totals()
    assert s("JOB", "TREND", "MINUTES") == []
    live(s, 16 * SECOND)
    assert trend(s, "MINUTES", "runs") == [(4,), (10,), (2,)]
    s.clock.step(-10 * SECOND)
    live(s, SECOND)
    assert trend(s, "MINUTES", "start") == [(T0 + 10 * SECOND,), (T0 + 20 * SECOND,)]


def test_top_missed_names_each_job_once_with_its_latest_miss(s):
    for name, interval in (("often", SECOND), ("seldom", MINUTE), ("gone", SECOND), ("fine", DAY)):
        s("JOB", "SET", name, "EVERY", interval, "EVAL", "return 1", 0)
    s.live(3 * MINUTE)
    s.live(5 * SECOND)
    s("DEL", "gone")
    s("JOB", "SET", "gone", "EVERY", SECOND, "EVAL", "return 1", 0)
    latest = [["often", T0 + 3 * MINUTE + 5 * SECOND], ["seldom", T0 + 3 * MINUTE]]
    assert s("JOB", "TOP", "MISSED") == latest
    assert s("JOB", "TOP", "MISSED", "COUNT", 1, "ALLDB") == [[*latest[0], 0]]
    s("SELECT", 1)
    assert s("JOB", "TOP", "MISSED") == []


def test_top_stopped_names_the_jobs_that_their_failures_have_paused(s):
    for name in ("stopped", "resumed", "mended", "deleted"):
        script = "assert(redis.call('GET', 'fix'))"
        s("JOB", "SET", name, "EVERY", SECOND, "PAUSE-AFTER", 2, "EVAL", script, 0)
    s("JOB", "SET", "by-hand", "EVERY", SECOND, "EVAL", "error()", 0)
    s.live(3 * SECOND, SECOND)
    s("JOB", "PAUSE", "by-hand")
    assert len(s("JOB", "TOP", "STOPPED")) == 4
    s("SET", "fix", 1)
    s("JOB", "RUN", "mended")
    s("JOB", "RESUME", "resumed")
    s("DEL", "deleted")
    assert s("JOB", "TOP", "STOPPED") == s.restarted()("JOB", "TOP", "STOPPED") == [["stopped", 2]]
