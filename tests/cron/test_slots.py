"""When jobs run: grids, misfires, jitter, retries, limits and pauses."""

import pytest

from keydbpy.cron.slots import MAX_CATCH_UP
from keydbpy.datatypes.job_plan import HISTORY_LENGTH
from keydbpy.datatypes.job_rows import MAX_TEXT
from tests.support.scheduling import DAY, HOUR, LOG_SLOT, MINUTE, SECOND, T0, ManualServer, at

FAIL = "redis.call('RPUSH', 'log', redis.job.attempt); error('no luck')"


def job(s, *schedule, script=LOG_SLOT, name="j"):
    assert s("JOB", "SET", name, *schedule, "EVAL", script, 0) == "OK"


def test_a_job_is_never_early_and_does_not_drift(s):
    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT)
    s.live(99)
    assert s.log() == []
    s.live(1)
    s.live(420, step=7)
    assert s.log() == [100, 200, 300, 400, 500]
    assert s("PTTL", "j", "j") == 80


def test_a_first_run_in_the_past_happens_once_and_then_keeps_to_its_grid(s):
    s("KEYDB.CRON", "j", "REPEAT", 1610941618000, MINUTE, LOG_SLOT)
    s.live(2 * MINUTE, step=SECOND)
    assert s.log() == [-2000, 58_000, 118_000]
    assert s.info("j", "missed") == 0


@pytest.mark.parametrize(("mode", "slots"), [("REPEAT", [7, 107, 207]), ("SINGLE", [7])])
def test_a_start_of_zero_means_now(s, mode, slots):
    s.live(7)
    s("KEYDB.CRON", "j", mode, 0, 100, LOG_SLOT)
    s.live(200, step=50)
    assert s.log() == slots


def test_a_job_that_is_down_for_500_seconds_runs_once_and_misses_499(s):
    s("KEYDB.CRON", "j", "REPEAT", SECOND, LOG_SLOT)
    s = s.restarted(after=500 * SECOND + 300)
    s.live(SECOND, step=100)
    assert s.log() == [500_000, 501_000]
    assert (s.info("j", "missed"), s.totals()["cron_missed"]) == (499, 499)


@pytest.mark.parametrize(
    "schedule", [("EVERY", DAY, "START", T0 + 9 * HOUR), ("CRON", "0 9 * * *")]
)
def test_a_daily_job_keeps_its_time_over_a_restart_at_noon(s, schedule):
    job(s, *schedule)
    s.live(DAY + 12 * HOUR, step=HOUR)
    assert s.restarted().info("j", "next-run") == T0 + 2 * DAY + 9 * HOUR


def test_a_step_forward_is_a_misfire_and_a_step_back_repeats_nothing(s):
    job(s, "EVERY", MINUTE)
    s.clock.step(HOUR)
    s.run_due()
    s.clock.step(-30 * MINUTE)
    s.live(31 * MINUTE, step=MINUTE)
    assert (s.log(), s.info("j", "missed")) == ([HOUR, HOUR + MINUTE], 59)


def test_a_calendar_job_runs_at_local_time_across_a_change_of_the_clocks():
    s = ManualServer(at("2027-03-27 00:00"))
    job(s, "CRON", "0 9 * * *", "TZ", "Europe/London")
    s.live(2 * DAY, step=HOUR)
    assert s.log() == [at("2027-03-27 09:00") - T0, at("2027-03-28 08:00") - T0]


def test_a_calendar_job_waits_for_its_start(s):
    job(s, "CRON", "@daily", "START", T0 + 3 * DAY)
    assert s.info("j", "next-run") == T0 + 3 * DAY


@pytest.mark.parametrize("schedule", [("EVERY", MINUTE), ("CRON", "* * * * *")])
@pytest.mark.parametrize(
    ("policy", "late", "minutes", "missed"),
    [
        ("ONCE", 5000, [4], 3),
        ("SKIP", 1000, [4], 3),
        ("SKIP", 1001, [], 4),
        ("ALL", 5000, [1, 2, 3, 4], 0),
    ],
)
def test_the_misfire_policy_says_which_late_slots_run(s, schedule, policy, late, minutes, missed):
    job(s, *schedule, "MISFIRE", policy)
    s.live(4 * MINUTE + late)
    assert s.log() == [minute * MINUTE for minute in minutes]
    assert s.info("j", "missed", "next-run") == (missed, T0 + 5 * MINUTE)


@pytest.mark.parametrize("schedule", [("EVERY", SECOND), ("CRON", "* * * * * *")])
def test_misfire_all_runs_only_the_latest_slots_beyond_its_bound(s, schedule):
    job(s, *schedule, "MISFIRE", "ALL")
    s.live((MAX_CATCH_UP + 20) * SECOND)
    assert s.log() == [slot * SECOND for slot in range(21, MAX_CATCH_UP + 21)]
    assert s.info("j", "missed") == 20


def test_a_skipped_one_shot_goes_and_its_history_says_why(s):
    job(s, "AT", T0 + 10, "MISFIRE", "SKIP")
    s.live(MINUTE)
    assert (s.log(), s("EXISTS", "j")) == ([], 0)
    assert [(run["due"], run["status"]) for run in s("JOB", "HISTORY", "j")] == [
        (T0 + 10, "skipped")
    ]


def test_overdue_one_shots_run_in_the_order_of_their_times(s):
    for delay in (50, 10, 9000, 30):
        s("KEYDB.CRON", f"j{delay}", "SINGLE", delay, LOG_SLOT)
    s = s.restarted(after=HOUR)
    s.run_due()
    assert s.log() == [10, 30, 50, 9000]


@pytest.mark.parametrize("jitter", [400, 5000])
def test_jitter_delays_each_slot_by_its_own_amount_and_drops_none(s, jitter):
    job(s, "EVERY", SECOND, "JITTER", jitter)
    delays = []
    for slot in range(SECOND, 30 * SECOND, SECOND):
        next_run = s.info("j", "next-run")
        s.clock.advance(next_run - 1 - s.clock.now_ms())
        s.run_due()
        assert slot not in s.log()
        s.live(1)
        assert s.log()[-1] == slot
        delays.append(next_run - T0 - slot)
    assert len(set(delays)) > 20
    assert 0 <= min(delays) < max(delays) <= min(jitter, SECOND - 1)
    assert s.info("j", "missed") == 0


@pytest.mark.parametrize("new_jitter", [30_000, 50_000, 0])
def test_a_job_updated_between_its_slot_and_its_jittered_time_runs_that_slot_once(s, new_jitter):
    job(s, "EVERY", MINUTE, "JITTER", 30_000)
    s.live(MINUTE)
    assert s.log() == []
    job(s, "EVERY", MINUTE, "JITTER", new_jitter, script=LOG_SLOT + " -- changed")
    s = s.restarted()
    s.live(MINUTE - SECOND, step=SECOND)
    assert s.log() == [MINUTE]


def test_after_downtime_a_slot_whose_jitter_has_not_passed_still_waits(s):
    job(s, "EVERY", MINUTE, "JITTER", 30_000)
    s.live(5 * MINUTE)
    assert (s.log(), s.info("j", "missed")) == ([4 * MINUTE], 3)
    s.live(30_000)
    assert s.log() == [4 * MINUTE, 5 * MINUTE]


def test_retries_double_their_wait_and_survive_restarts(s):
    job(s, "EVERY", MINUTE, "RETRY", 3, 100, script=FAIL)
    s.live(MINUTE)
    for wait in (100, 200, 400):
        s = s.restarted()
        assert s("PTTL", "j", "j") == wait
        s.live(wait)
    assert s.log() == [1, 2, 3, 4]
    assert {run["due"] for run in s("JOB", "HISTORY", "j")} == {T0 + MINUTE}
    assert s.info("j", "runs", "failures", "slots-run", "next-run") == (4, 4, 1, T0 + 2 * MINUTE)


def test_retries_end_when_the_next_slot_is_due(s):
    job(s, "EVERY", SECOND, "RETRY", 10, 300, script=FAIL)
    s.live(2 * SECOND, step=100)
    assert s.log() == [1, 2, 3, 1]
    s.live(5 * SECOND)
    assert s.log() == [1, 2, 3, 1, 1]


def test_a_one_shot_stays_until_a_retry_succeeds(s):
    job(s, "AT", T0 + 10, "RETRY", 5, 10, script="assert(redis.job.attempt == 3)")
    s.live(20, step=10)
    assert s.info("j", "state") == "failing"
    s.live(20)
    assert s("EXISTS", "j") == 0
    assert [run["status"] for run in s("JOB", "HISTORY", "j")] == ["ok", "failed", "failed"]


def test_limit_counts_slots_but_not_retries_misses_or_runs_by_hand(s):
    job(s, "EVERY", SECOND, "LIMIT", 2, "RETRY", 1, 10, script=FAIL)
    with pytest.raises(Exception, match="no luck"):
        s("JOB", "RUN", "j")
    s.live(5 * SECOND)
    s.live(SECOND, step=10)
    assert s("EXISTS", "j") == 1
    s.live(10)
    assert (s.log(), s("EXISTS", "j")) == ([1, 1, 2, 1, 2], 0)


@pytest.mark.parametrize(("options", "slots"), [((), [100, 200]), (("PAUSED",), [])])
def test_until_removes_the_job_at_that_time(s, options, slots):
    job(s, "EVERY", 100, "UNTIL", T0 + 250, *options)
    s.live(250, step=50)
    assert s.info("j", "next-run") is None
    s.live(1)
    assert (s.log(), s("EXISTS", "j")) == (slots, 0)


def test_after_downtime_the_last_slot_before_until_runs(s):
    job(s, "EVERY", 100, "UNTIL", T0 + 300)
    s.live(HOUR)
    assert (s.log(), s("EXISTS", "j")) == ([300], 0)


def test_a_job_whose_until_is_past_never_runs(s):
    job(s, "EVERY", 100, "START", T0 - 1000, "UNTIL", T0 - 1)
    s.run_due()
    assert (s.log(), s("EXISTS", "j")) == ([], 0)


@pytest.mark.parametrize("policy", ["ONCE", "ALL"])
@pytest.mark.parametrize("schedule", [("EVERY", SECOND), ("CRON", "* * * * * *")])
def test_a_job_that_is_paused_for_a_minute_resumes_without_a_burst(s, schedule, policy):
    job(s, *schedule, "MISFIRE", policy)
    s.live(1500)
    s("JOB", "PAUSE", "j")
    s.live(MINUTE, step=SECOND)
    assert s.info("j", "state", "next-run") == ("paused", None)
    s("JOB", "RESUME", "j")
    s.live(SECOND, step=100)
    assert (s.log(), s.info("j", "missed")) == ([1000, 62_000], 0)


def test_slots_that_were_overdue_at_a_pause_count_as_missed(s):
    job(s, "EVERY", SECOND)
    s.clock.advance(3500)
    s("JOB", "PAUSE", "j")
    assert s.info("j", "missed") == 3


def test_a_one_shot_that_was_paused_past_its_time_runs_when_it_is_resumed(s):
    job(s, "AT", T0 + 10, "PAUSED")
    s.live(MINUTE)
    assert s.log() == []
    s("JOB", "RESUME", "j")
    s.run_due()
    assert (s.log(), s("EXISTS", "j")) == ([10], 0)


def test_a_job_that_keeps_failing_stays_on_schedule_with_bounded_history_and_log(s, caplog):
    s("KEYDB.CRON", "j", "REPEAT", 10, "error(redis.job.due .. string.rep('x', 5000))")
    s.live(SECOND, step=10)
    size = len(s.jobs()[0, b"j"][0])
    s.live(10 * SECOND, step=10)
    history = s("JOB", "HISTORY", "j", "COUNT", 1000)
    assert s.info("j", "failures", "missed", "state") == (1100, 0, "failing")
    assert len(history) == HISTORY_LENGTH
    assert all(str(run["due"]) in run["error"][:MAX_TEXT] for run in history)
    assert len(s.jobs()[0, b"j"][0]) <= size + 8
    assert 0 < len(caplog.records) <= 10
