from functools import partial
from hashlib import sha1
from unittest.mock import ANY

import pytest
import redis

from tests.support.scheduling import DAY, HOUR, at
from tests.support.servers import wait_for

FUTURE = at("2100-01-01 00:00")
NOTHING = ("EVAL", "return 1", 0)
LIBRARY = "#!lua name=jobs\nredis.register_function('version', function() return %d end)"


@pytest.fixture
def job(server):
    return partial(server.client(decode_responses=True).execute_command, "JOB")


def listed(job, *options):
    cursor, names, pages = 0, [], 0
    while cursor != "0":
        cursor, page = job("LIST", cursor, *options)
        names += page
        pages += 1
    return sorted(names), pages


def test_info_gives_the_whole_definition_as_it_was_sent(job):
    options = f"""TZ europe/london START {FUTURE} UNTIL {FUTURE + 9 * DAY} LIMIT 5 JITTER 0
        misfire skip RETRY 3 250 TIMEOUT 0 PAUSED NX"""
    job("SET", "j", "CRON", "0 9 * * *", *options.split(), "EVAL", "return 1", 1, "k", "a", "b")
    assert job("INFO", "j") == {
        "name": "j", "schedule": "CRON 0 9 * * * TZ Europe/London", "state": "paused",
        "warning": None, "next-run": None, "last-run": None, "last-status": None,
        "last-duration-us": None,
        "last-error": None, "runs": 0, "failures": 0, "missed": 0, "slots-run": 0,
        "total-duration-us": 0, "user": "default", "every": None, "at": None, "cron": "0 9 * * *",
        "tz": "Europe/London", "start": FUTURE, "until": FUTURE + 9 * DAY, "limit": 5, "jitter": 0,
        "misfire": "skip", "retry-attempts": 3, "retry-backoff": 250, "timeout": 0,
        "starts-paused": 1, "script": "return 1", "sha": sha1(b"return 1").hexdigest(),
        "function": None, "keys": ["k"], "args": ["a", "b"], "created": ANY, "last-success": None,
        "failures-in-a-row": 0, "open": 0, "open-runs": [], "backfill": None, "overlap": None,
        "history": 10, "pause-after": None, "except": [], "note": None, "tags": [], "queue": None,
        "payload": None, "version": ANY,
    }  # fmt: skip
    job("RESUME", "j")
    assert job("INFO", "j")["next-run"] == FUTURE + 9 * HOUR


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("PAUSED NX", "exactly one of EVERY, AT, IN and CRON"),
        ("EVERY 5 AT 5", "exactly one of EVERY, AT, IN and CRON"),
        ("EVERY 5 EVERY 5", "syntax error"),
        ("EVERY 5 OFTEN", "syntax error"),
        ("EVERY 5 NX XX", "syntax error"),
        ("EVERY 0", "interval must be positive"),
        ("EVERY 1.5", "not an integer"),
        (f"EVERY {2**53}", "out of range"),
        ("AT -1", "out of range"),
        ("AT 5 START 5", "START does not go with AT"),
        ("EVERY 5 TZ UTC", "TZ goes only with CRON"),
        ("CRON @daily TZ Nowhere", "unknown time zone"),
        (f"CRON @daily START {2**53}", "out of range"),
        ("CRON daily", "five fields"),
        ("EVERY 5 LIMIT 0", "LIMIT must be positive"),
        ("EVERY 5 JITTER -1", "out of range"),
        ("EVERY 5 MISFIRE TWICE", "ONCE, SKIP or ALL"),
        ("EVERY 5 RETRY 1001 5", "between 0 and 1000"),
        ("EVERY 5 RETRY 1", "syntax error"),
        ("EVERY 5 EVALSHA abc 0", "No matching script"),
        ("EVERY 5 FCALL nothing 0", "Function not found"),
        ("EVERY 5 EVAL ( 0", "compiling"),
        ("EVERY 5 EVAL return 9", "numkeys is too big"),
    ],
)
def test_a_bad_definition_is_refused_with_its_cause(job, words, error):
    with pytest.raises(redis.ResponseError, match=error):
        job("SET", "j", *words.split(), *NOTHING)
    assert job("INFO", "j") is None


def test_a_day_that_never_comes_is_refused_at_once(job):
    with pytest.raises(redis.ResponseError, match="never comes"):
        job("SET", "j", "CRON", "0 0 30 2 *", *NOTHING)


def test_nx_only_creates_and_xx_only_updates(job):
    replies = [
        job("SET", "j", "EVERY", hours * HOUR, option, *NOTHING)
        for hours, option in enumerate(["XX", "NX", "XX", "NX"], 1)
    ]
    assert (replies, job("INFO", "j")["every"]) == ([None, "OK", "OK", None], 3 * HOUR)


@pytest.mark.parametrize("subcommand", ["INFO", "HISTORY", "PAUSE", "RESUME", "RUN"])
def test_a_subcommand_refuses_a_key_of_another_type(r, job, subcommand):
    r.set("text", 1)
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        job(subcommand, "text")


@pytest.mark.parametrize("subcommand", ["PAUSE", "RESUME", "RUN"])
def test_a_job_must_exist_to_be_controlled(job, subcommand):
    with pytest.raises(redis.ResponseError, match="no such key"):
        job(subcommand, "j")


def test_run_returns_the_reply_and_leaves_the_schedule_alone(job):
    job("SET", "j", "AT", FUTURE, "EVAL", "return {redis.job.name, KEYS[1], ARGV[1]}", 1, "k", "a")
    assert job("RUN", "j") == ["j", "k", "a"]
    info = job("INFO", "j")
    assert (info["next-run"], info["runs"], info["slots-run"]) == (FUTURE, 1, 0)
    assert [(run["status"], run["attempt"]) for run in job("HISTORY", "j")] == [("ok", 0)]


def test_evalsha_copies_the_script_into_the_job(r, job):
    job("SET", "j", "EVERY", HOUR, "EVALSHA", r.script_load("return 7"), 0)
    r.script_flush()
    assert job("RUN", "j") == 7


def test_fcall_runs_whatever_the_function_is_at_the_time(r, job):
    r.function_load(LIBRARY % 1, replace=True)
    job("SET", "j", "EVERY", 5, "FCALL", "version", 0)
    r.function_load(LIBRARY % 2, replace=True)
    assert job("RUN", "j") == 2
    r.function_delete("jobs")
    wait_for(lambda: job("INFO", "j")["last-error"] == "ERR Function not found")


def test_history_is_newest_first_and_pairs_each_failure_with_its_error(r, job):
    script = "local n = redis.call('INCR', 'n'); if n % 2 == 0 then error('run ' .. n) end"
    job("SET", "j", "EVERY", 5, "LIMIT", 5, "MISFIRE", "ALL", "EVAL", script, 0)
    wait_for(lambda: not r.exists("j"))
    history = job("HISTORY", "j", "COUNT", 4)
    assert [run["status"] for run in history] == ["ok", "failed", "ok", "failed"]
    assert [history[0]["due"] - run["due"] for run in history] == [0, 5, 10, 15]
    assert all(run["started"] >= run["due"] and run["duration-us"] > 0 for run in history)
    assert history[0]["error"] is None
    assert "run 4" in history[1]["error"] and "run 2" in history[3]["error"]


@pytest.mark.parametrize(("setting", "option"), [(20, ()), (0, ("TIMEOUT", 20))])
def test_a_run_that_takes_too_long_fails_and_keeps_its_writes(r, job, configure, setting, option):
    configure("cron-job-timeout", setting)
    endless = "redis.call('SET', 'a', 1); while true do pcall(function() end) end"
    job("SET", "j", "AT", 0, *option, "EVAL", endless, 0)
    wait_for(lambda: not r.exists("j"))
    assert "timed out" in job("HISTORY", "j")[0]["error"]
    assert r.get("a") == b"1"


def test_list_pages_through_jobs_alone_by_pattern_and_state(r, job):
    r.mset({f"job{number}:text": 1 for number in range(200)})
    names = sorted(f"job{number}" for number in range(60))
    for name in names:
        job("SET", name, "EVERY", HOUR, "EVAL", "assert(redis.job.name ~= 'job7')", 0)
    job("SET", "expired", "EVERY", HOUR, *NOTHING)
    r.pexpire("expired", 1)
    job("PAUSE", "job3")
    with pytest.raises(redis.ResponseError):
        job("RUN", "job7")
    wait_for(lambda: listed(job)[0] == names)
    assert 4 <= listed(job)[1] <= 7
    assert listed(job, "COUNT", 1000) == (names, 1)
    assert listed(job, "MATCH", "job5?")[0] == [f"job5{digit}" for digit in range(10)]
    assert listed(job, "STATE", "paused")[0] == ["job3"]
    assert listed(job, "state", "FAILING")[0] == ["job7"]
    assert len(listed(job, "STATE", "active")[0]) == 58
    totals = r.info("cron")
    assert [totals[f"cron_jobs_{state}"] for state in ("active", "paused", "failing")] == [58, 1, 1]


@pytest.mark.parametrize(
    "words",
    [
        "LIST x", "LIST -1", "LIST 0 COUNT 0", "LIST 0 STATE odd", "LIST 0 MATCH", "TOP BEST",
        "HISTORY j COUNT x", "HISTORY j 5", "PREVIEW @daily COUNT 1001", "PREVIEW @daily FROM -1",
    ],
)  # fmt: skip
def test_a_view_refuses_bad_options(job, words):
    with pytest.raises(redis.ResponseError, match="syntax|cursor|COUNT|integer"):  # noqa: RUF043
        job(*words.split())


def test_top_names_the_soonest_the_failing_and_the_slowest(server, job):
    for days in (5, 2, 9, 1):
        job("SET", f"d{days}", "AT", FUTURE + days * DAY, *NOTHING)
    server.client(db=1).execute_command("JOB", "SET", "elsewhere", "AT", FUTURE, *NOTHING)
    job("SET", "slow", "EVERY", HOUR, "PAUSED", "EVAL", "for i = 1, 1e6 do end", 0)
    job("SET", "bad", "AT", FUTURE + 20 * DAY, "EVAL", "error()", 0)
    job("RUN", "slow")
    assert job("TOP", "SLOWEST") == [["slow", job("INFO", "slow")["last-duration-us"]]]
    with pytest.raises(redis.ResponseError):
        job("RUN", "bad")
    assert job("TOP", "SOONEST", "COUNT", 2) == [["d1", FUTURE + DAY], ["d2", FUTURE + 2 * DAY]]
    assert job("TOP", "FAILING") == [["bad", 1]]


def test_preview_gives_the_next_times_and_stores_nothing(r, job):
    options = ("TZ", "Europe/London", "FROM", at("2027-03-26 09:00"), "COUNT", 2)
    assert job("PREVIEW", "0 9 * * *", *options) == [at("2027-03-27 09:00"), at("2027-03-28 08:00")]
    assert (len(job("PREVIEW", "@hourly")), r.dbsize()) == (5, 0)


def test_info_cron_counts_runs_failures_and_time_until_it_is_reset(r, job):
    r.config_resetstat()
    job("SET", "j", "AT", 0, "RETRY", 1, 1, "EVAL", "assert(redis.job.attempt == 2)", 0)
    wait_for(lambda: not r.exists("j"))
    totals = r.info("cron")
    assert [totals[f"cron_{name}"] for name in ("runs", "failures", "retries")] == [2, 1, 1]
    assert totals["cron_time_usec"] == sum(run["duration-us"] for run in job("HISTORY", "j"))
    assert sum(totals["cron_lateness_histogram_usec"].values()) == 2
    r.config_resetstat()
    assert r.info("cron")["cron_runs"] == 0


def test_slowlog_and_monitor_show_a_job_under_its_name(server, r, job):
    monitor = server.socket()
    monitor.sendall(b"MONITOR\r\n")
    lines = monitor.makefile("rb")
    assert lines.readline() == b"+OK\r\n"
    r.slowlog_reset()
    slow = "local t = redis.call('TIME')[2] while (redis.call('TIME')[2] - t) % 1e6 < 20000 do end"
    job("SET", "nightly", "AT", 0, "EVAL", slow, 0)
    assert b'"TIME"' in next(line for line in lines if b"[0 job:nightly]" in line)
    wait_for(lambda: not r.exists("nightly"))
    entries = [(entry["command"], entry["client_name"]) for entry in r.slowlog_get()]
    assert (b"JOB RUN nightly", b"nightly") in entries
