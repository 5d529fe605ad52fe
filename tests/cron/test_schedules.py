"""Backfills, given slots, excepted dates, and a job's description."""

import pytest

from tests.support.scheduling import DAY, HOUR, LOG_SLOT, MINUTE, SECOND, T0, Refused, at

LOG = ["EVAL", LOG_SLOT, 0]
WEEK = list(range(-7 * DAY, 0, DAY))
DAILY = [("CRON", "@daily"), ("EVERY", DAY)]


def finish(s):
    (run,) = s("JOB", "TAKE", "q", "COUNT", 9)
    s("JOB", "DONE", "j", run["token"])
    s.run_due()
    return run["due"] - T0


def test_in_is_a_one_shot_from_now(s):
    s("JOB", "SET", "j", "IN", 1500, *LOG)
    assert s.info("j", "at") == T0 + 1500
    s.live(MINUTE, step=500)
    assert s.log() == [1500]


def test_a_run_for_a_given_slot_sees_its_local_date_and_time(s):
    script = "return {redis.job.due, redis.job.date, redis.job.time, redis.job.other}"
    s("JOB", "SET", "j", "CRON", "@daily", "TZ", "Asia/Tokyo", "EVAL", script, 0)
    due = at("2026-03-01 15:30")
    assert s("JOB", "RUN", "j", "DUE", due) == [due, "2026-03-02", "00:30:00"]
    assert s("JOB", "RUN", "j", "DUE", 2**53)[0] == 2**53
    assert s.history("j", "due", "trigger")[0] == (due, "hand")


@pytest.mark.parametrize("schedule", DAILY)
def test_a_backfill_runs_each_slot_in_order_and_leaves_the_schedule_alone(s, schedule):
    s("JOB", "SET", "j", *schedule, *LOG)
    assert s("JOB", "BACKFILL", "j", T0 - 7 * DAY, T0 - DAY) == 7
    assert s.info("j", "backfill")["left"] == 7
    with pytest.raises(Refused, match="under way"):
        s("JOB", "BACKFILL", "j", T0 - DAY, T0)
    s.run_due()
    assert s.log() == WEEK
    assert s.history("j", "due", "trigger") == [(T0 + due, "backfill") for due in WEEK]
    assert s.info("j", "backfill", "runs", "slots-run", "next-run") == (None, 7, 0, T0 + DAY)
    assert s("JOB", "BACKFILL", "j", T0 - 5, T0 - 1) == 0


def test_a_backfill_goes_on_from_any_point_of_the_journal(s):
    s("JOB", "SET", "j", "CRON", "@daily", "PAUSED", *LOG)
    s("JOB", "BACKFILL", "j", T0 - 7 * DAY, T0 - 1)
    s.run_due()
    journal = s.journal()
    ends = [place + 1 for place, record in enumerate(journal) if record == [b"EXEC"]]
    assert len(ends) == 7
    for end in ends:
        successor = s.restarted(records=journal[:end])
        successor.run_due()
        assert successor.log() == WEEK


def test_a_backfill_retries_and_a_pause_holds_it(s):
    script = f"redis.call('RPUSH', 'log', redis.job.due - {T0}) error('no')"
    s("JOB", "SET", "j", "CRON", "@daily", "RETRY", 1, 100, "PAUSE-AFTER", 3, "EVAL", script, 0)
    s("JOB", "BACKFILL", "j", T0 - 7 * DAY, T0 - 1)
    s.live(MINUTE, step=SECOND)
    assert (s.log(), s.info("j", "state")) == ([-7 * DAY, -7 * DAY, -6 * DAY], "paused")
    s("JOB", "RESUME", "j")
    s.run_due()
    assert s.log()[3:] == [-6 * DAY, -5 * DAY]
    assert [s("JOB", "BACKFILL", "j", "cancel") for _ in range(2)] == [5, 0]


def test_a_tasks_backfill_takes_turns_with_its_slots_and_outlasts_its_limit(s):
    s("JOB", "SET", "j", "EVERY", SECOND, "LIMIT", 1, "TASK", "q", "")
    s("JOB", "BACKFILL", "j", T0 - 3000, T0 - 1000)
    s.live(SECOND)
    assert [finish(s) for _ in range(4)] == [-3000, 1000, -2000, -1000]
    assert (s("EXISTS", "j"), s.history("j", "ended")[-1]) == (0, "limit")


def test_a_refused_backfill_keeps_its_slot(s):
    s("ACL", "SETUSER", "app", "on", "~*", "+@all")
    s("JOB", "SET", "j", "CRON", "@daily", *LOG, user="app")
    s("JOB", "BACKFILL", "j", T0 - 7 * DAY, T0 - 1)
    s("ACL", "DELUSER", "app")
    s.live(MINUTE, step=SECOND)
    assert (s.log(), s.info("j", "state")) == ([], "failing")
    s("ACL", "SETUSER", "app", "on", "~*", "+@all")
    s.live(5 * SECOND)
    assert (s.log(), s.info("j", "state")) == (WEEK, "active")


@pytest.mark.parametrize("schedule", DAILY)
def test_an_excepted_date_is_neither_run_missed_nor_backfilled(s, schedule):
    dates = "2027-01-05, 2027-01-07,2027-01-08,2027-01-10,2027-01-02,2027-01-05"
    s("JOB", "SET", "j", *schedule, "EXCEPT", dates, *LOG)
    assert (s.info("j", "next-run"), len(s.info("j", "except"))) == (T0 + 2 * DAY, 5)
    s.live(7 * DAY)
    assert s.history("j", "due", "through", "slots")[0] == (T0 + 2 * DAY, T0 + 5 * DAY, 2)
    assert s("JOB", "BACKFILL", "j", T0 - 3 * DAY, T0 - 1) == 2
    s.run_due()
    assert s.log() == [7 * DAY, -3 * DAY, -DAY]


def test_an_excepted_date_is_a_local_one_whatever_its_length(s):
    options = ["TZ", "Europe/London", "FROM", at("2027-10-30 21:00"), "EXCEPT", "2027-10-31"]
    times = s("JOB", "PREVIEW", "@hourly", *options, "COUNT", 2)
    assert times == [at("2027-10-30 22:00"), at("2027-10-30 22:00") + 26 * HOUR]


@pytest.mark.parametrize("schedule", DAILY)
def test_changing_the_dates_moves_the_pending_slot_and_keeps_the_counters(s, schedule):
    s("JOB", "SET", "j", *schedule, *LOG)
    s.live(DAY)
    s("JOB", "SET", "j", *schedule, "EXCEPT", "2027-01-06", *LOG)
    assert s.info("j", "next-run", "runs", "created") == (T0 + 3 * DAY, 1, T0)
    s("JOB", "SET", "j", *schedule, *LOG)
    assert s.info("j", "next-run") == T0 + 2 * DAY


def test_tags_and_a_note_describe_a_job(s):
    s("JOB", "SET", "a", "EVERY", DAY, "TAG", "x", "NOTE", "Ask Ada", "tag", "b", "TAG", "x", *LOG)
    s("JOB", "SET", "b", "EVERY", DAY, "TAG", "x", *LOG)
    assert s.info("a", "tags", "note") == (["b", "x"], "Ask Ada")
    assert sorted(s("JOB", "LIST", 0, "TAG", "x")[1]) == ["a", "b"]
    assert s("JOB", "LIST", 0, "TAG", "x", "TAG", "b")[1] == ["a"]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("AT 1800000000", "AT takes Unix milliseconds, and 1800000000 looks like seconds"),
        ("EVERY 5 START 1000000000", "START takes Unix milliseconds"),
        ("EVERY 5 UNTIL 9999999999", "UNTIL takes Unix milliseconds"),
        ("IN -1", "out of range"),
        (f"IN {2**53}", "out of range"),
        ("IN 5 START 5", "START does not go with IN"),
        ("AT 5 EXCEPT 2027-01-01", "EXCEPT does not go with AT"),
        ("EVERY 5 EXCEPT 2027-02-30", '"2027-02-30" is none'),
        ("EVERY 5 EXCEPT 20270101", "is none"),
        ("EVERY 5 EXCEPT 2027-01-01,", "is none"),
        ("EVERY 5 EXCEPT 9999-12-31", "is none"),
        pytest.param("EVERY 5 EXCEPT " + "2027-01-01," * 1000, "1000 dates", id="dates"),
        pytest.param("EVERY 5 NOTE " + "x" * 1025, "NOTE takes", id="note"),
        pytest.param("EVERY 5" + "".join(f" TAG {n}" for n in range(17)), "16 tags", id="tags"),
        ("EVERY 5 HISTORY 1001", "HISTORY must be"),
        ("EVERY 5 PAUSE-AFTER 0", "PAUSE-AFTER must be"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(s, options, error):
    with pytest.raises(Refused, match=error):
        s("JOB", "SET", "j", *options.split(), *LOG)
    assert s.journal() == []


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ("j 1799000000 1799000001", "looks like seconds"),
        (f"j {T0} {T0 - 1}", "ends before it starts"),
        (f"j {T0} {T0 + 1}", "in the past"),
        (f"j 0 {T0}", "a backfill takes 1000000"),
        ("j 5", "syntax"),
        ("once 0 5", "one-shot"),
        ("missing 0 5", "no such key"),
    ],
)
def test_a_bad_backfill_is_refused_with_its_cause(s, request_, error):
    s("JOB", "SET", "j", "EVERY", SECOND, *LOG)
    s("JOB", "SET", "once", "IN", SECOND, *LOG)
    with pytest.raises(Refused, match=error):
        s("JOB", "BACKFILL", *request_.split())
    assert s.info("j", "backfill") is None
