"""Nothing disappears: failures, misses, endings, dead letters and the news of them."""

import json
import logging

import hiredis
import pytest

from keydbpy.cron.finished import KEPT_MS
from keydbpy.engine.client import Link
from tests.support.scheduling import DAY, MINUTE, SECOND, T0, Refused, words

FAIL_ONCE = ["EVAL", "if redis.call('INCR', 'n') == 1 then error('Tuesday') end return 7", 0]
FAIL = ["EVAL", "return redis.error_reply('ERR no')", 0]
LIBRARY = "#!lua name=l\nredis.register_function('%s', function() redis.call('INCR', 'n') end)"


class Ear(Link):
    def __init__(self):
        super().__init__()
        self.heard = []

    def push(self, data):
        reader = hiredis.Reader()
        reader.feed(data)
        self.heard.append(json.loads(reader.gets()[2]))


def listen(s):
    client = s.engine.clients.new()
    client.link = Ear()
    s.dispatcher.dispatch(client, words("SUBSCRIBE", "__keydbpy__:jobs"))
    return client.link.heard


def dead(s, *options):
    cursor, names = 0, []
    while cursor != "0":
        cursor, page = s("JOB", "DEAD", cursor, *options)
        names += page
    return names


def test_successes_do_not_push_out_a_failure(s):
    s("JOB", "SET", "j", "EVERY", SECOND, *FAIL_ONCE)
    s.live(3 * SECOND, step=SECOND)
    assert s.history("j", "status") == ["failed", "ok", "ok"]
    s.live(MINUTE, step=SECOND)
    assert s.history("j", "status") == ["failed"] + ["ok"] * 10
    (row,) = s("JOB", "HISTORY", "j", "STATUS", "FAILED")
    assert (row["due"], "Tuesday" in row["error"]) == (T0 + SECOND, True)
    assert len(s("JOB", "HISTORY", "j", "COUNT", 3)) == 3


def test_history_keeps_more_and_has_a_scripts_result(s):
    s("JOB", "SET", "j", "EVERY", SECOND, "HISTORY", 25, *FAIL_ONCE)
    s.live(MINUTE, step=SECOND)
    assert s.history("j", "result") == [None] + ["7"] * 25


def test_a_job_that_only_succeeds_has_no_dossier(s):
    s("JOB", "SET", "j", "EVERY", SECOND, "TAG", "t", "EVAL", "return 1", 0)
    s.live(MINUTE, step=SECOND)
    assert s.info("j", "last-success") == T0 + MINUTE
    assert b"dossier" not in s.jobs()[0, b"j"][0]


@pytest.mark.parametrize("trouble", [("DEL", "n"), ("FUNCTION", "FLUSH")])
def test_the_last_success_outlasts_any_number_of_failures_or_refusals(s, trouble):
    s("SET", "n", 1)
    body = "function() return redis.call('GET', 'n') + 1 end"
    s("FUNCTION", "LOAD", f"#!lua name=l\nredis.register_function('f', {body})")
    s("JOB", "SET", "j", "EVERY", SECOND, "FCALL", "f", 0)
    s.live(SECOND)
    s(*trouble)
    s.live(MINUTE, step=SECOND)
    assert (s.info("j", "last-success"), "ok" in s.history("j", "status")) == (T0 + SECOND, False)


@pytest.mark.parametrize("schedule", [("EVERY", SECOND), ("CRON", "* * * * * *")])
def test_each_missed_range_has_a_row_a_log_line_and_a_message(s, caplog, schedule):
    heard = listen(s)
    s("JOB", "SET", "j", *schedule, "EVAL", "return 1", 0)
    s.live(5 * SECOND)
    s.clock.advance(2 * SECOND)
    s("JOB", "PAUSE", "j")
    assert s.history("j", "status", "due", "through", "slots", "cause") == [
        ("missed", T0 + 1000, T0 + 4000, 4, "late"),
        ("ok", T0 + 5000, None, None, None),
        ("missed", T0 + 6000, T0 + 7000, 2, "paused"),
    ]
    assert (
        f'"j" in database 0 missed 4 slot(s), from {T0 + 1000} to {T0 + 4000}: late' in caplog.text
    )
    assert heard[0] == {
        "event": "missed", "db": 0, "job": "j", "due": T0 + 1000, "through": T0 + 4000, "slots": 4,
        "cause": "late",
    }  # fmt: skip


def test_the_channel_has_failures_pauses_and_dead_letters_but_no_success(s):
    heard = listen(s)
    s("JOB", "SET", "fine", "IN", 1, "EVAL", "return 1", 0)
    s("JOB", "SET", b'"\xff\n', "IN", 2, *FAIL)
    s("JOB", "SET", "j", "EVERY", 3, "PAUSE-AFTER", 1, *FAIL)
    s.live(3, step=1)
    assert [(news["event"], news["job"], news["error"]) for news in heard] == [
        ("failed", '"\\xff\n', "ERR no"),
        ("dead", '"\\xff\n', "ERR no"),
        ("failed", "j", "ERR no"),
        ("paused", "j", "ERR no"),
    ]


@pytest.mark.parametrize(
    ("options", "script", "then", "how"),
    [
        ([], "redis.call('SET', redis.job.name, 1)", ["PING"], "replaced"),
        ([], "redis.call('DEL', redis.job.name)", ["PING"], "deleted"),
        ([], "return 1", ["DEL", "j"], "deleted"),
        ([], "return 1", ["RENAME", "j", "other"], "deleted"),
        ([], "return 1", ["MOVE", "j", 1], "deleted"),
        ([], "return 1", ["SET", "j", 1], "replaced"),
        ([], "return 1", ["PEXPIRE", "j", 1], "expired"),
        (["LIMIT", 1], "return 1", ["PING"], "limit"),
        (["UNTIL", T0 + 1001], "return 1", ["PING"], "until"),
    ],
)
def test_the_history_and_the_log_say_how_a_job_ended(s, caplog, options, script, then, how):
    caplog.set_level(logging.INFO, "keydbpy")
    s("JOB", "SET", "j", "EVERY", SECOND, *options, "EVAL", script, 0)
    s.live(SECOND)
    s(*then)
    s.live(10)
    assert s.history("j", "status", "ended") == [("ok", how)]
    assert caplog.messages == [f'Job "j" in database 0 has ended: {how}']


def test_a_job_that_never_ran_leaves_a_row_unless_it_is_a_one_shot(s):
    s("JOB", "SET", "j", "EVERY", SECOND, *FAIL)
    s("JOB", "SET", "cancelled", "IN", SECOND, *FAIL)
    s("DEL", "j", "cancelled")
    assert s.history("j", "status", "ended") == [("ended", "deleted")]
    assert s.history("cancelled", "status") == []


def test_a_failed_one_shot_is_kept_whole_and_can_be_revived(s):
    script = "redis.call('RPUSH', KEYS[1], ARGV[1] .. redis.job.due)"
    s("SET", "out", "in the way")
    s("JOB", "SET", "j", "IN", 10, "UNTIL", T0 + 99, "RETRY", 1, 5, "EVAL", script, 1, "out", "hi")
    s.live(10)
    assert dead(s) == []
    s.live(5)
    s.live(KEPT_MS + 1)
    assert (s("DBSIZE"), dead(s), s.totals()["cron_dead_letters"]) == (1, ["j"], 1)
    letter = s("JOB", "INFO", "j", "DEAD")
    assert (letter["state"], letter["args"], letter["last-error"][:9]) == (
        "dead",
        ["hi"],
        "WRONGTYPE",
    )
    assert s.history("j", "attempt", "ended") == [(1, None), (2, "dead")]
    s("RENAME", "out", "j")
    with pytest.raises(Refused, match=r"^BUSYKEY "):
        s("JOB", "REVIVE", "j")
    s("DEL", "j")
    assert s("JOB", "REVIVE", "j") == "OK"
    s.run_due()
    assert (s("LRANGE", "out", 0, -1), dead(s), s("EXISTS", "j")) == ([f"hi{T0 + 10}"], [], 0)
    with pytest.raises(Refused, match="no such dead letter"):
        s("JOB", "REVIVE", "j")


def test_a_one_shot_that_was_too_late_is_a_dead_letter_and_runs_when_revived(s):
    s("JOB", "SET", "j", "IN", 1, "MISFIRE", "SKIP", "EVAL", "redis.call('INCR', 'n')", 0)
    s.live(MINUTE)
    s("JOB", "REVIVE", "j", "PAUSED")
    s.live(MINUTE)
    assert s("GET", "n") is None
    s("JOB", "RESUME", "j")
    s.run_due()
    assert s("GET", "n") == "1"


def test_dead_letters_are_paged_bounded_and_belong_to_their_database(s):
    for number in range(30):
        s("JOB", "SET", f"j{number}", "IN", number, "TAG", number % 2, *FAIL)
    s.live(30, step=1)
    assert s("JOB", "DEAD", 0, "COUNT", 2)[1] == ["j0", "j1"]
    assert dead(s, "MATCH", "j1?", "TAG", 1) == ["j11", "j13", "j15", "j17", "j19"]
    assert [s("JOB", "FORGET", "j29") for _ in range(2)] == [1, 0]
    limited = s.restarted()
    limited("CONFIG", "SET", "cron-dead-letters", 2)
    assert (dead(limited), limited.totals()["cron_dead_letters_dropped"]) == (["j27", "j28"], 27)
    s("SWAPDB", 0, 5)
    s("FLUSHDB")
    assert s("JOB", "DATABASES") == [{"db": 5, "jobs": 0, "paused": 0, "failing": 0, "dead": 29}]
    s("FLUSHALL")
    assert s.totals()["cron_dead_letters"] == 0


def test_a_missing_function_holds_its_jobs(s):
    s("FUNCTION", "LOAD", LIBRARY % "remind")
    s("JOB", "SET", "j", "IN", 10, "FCALL", "remind", 0)
    s("FUNCTION", "LOAD", "REPLACE", LIBRARY % "renamed")
    s.live(MINUTE, step=SECOND)
    assert s.info("j", "last-status", "last-error") == ("refused", "ERR Function not found")
    s("FUNCTION", "LOAD", "REPLACE", LIBRARY % "remind")
    s.live(5 * SECOND)
    assert (s("GET", "n"), s("EXISTS", "j"), dead(s)) == ("1", 0, [])


def test_the_rankings_can_look_across_databases(s):
    s("SELECT", 5)
    s("JOB", "SET", "j", "EVERY", SECOND, *FAIL)
    s("SELECT", 0)
    s.live(SECOND)
    assert s("JOB", "TOP", "FAILING") == []
    assert s("JOB", "TOP", "FAILING", "ALLDB") == [["j", 1, 5]]
    assert s("JOB", "TOP", "SOONEST", "ALLDB") == [["j", T0 + 2000, 5]]
    assert s("JOB", "DATABASES") == [{"db": 5, "jobs": 1, "paused": 0, "failing": 1, "dead": 0}]


def test_pause_after_counts_failures_in_a_row_and_starts_again_on_resume(s):
    script = "if redis.call('INCR', 'n') ~= 3 then error('no') end"
    s("JOB", "SET", "j", "EVERY", SECOND, "PAUSE-AFTER", 3, "EVAL", script, 0)
    s.live(MINUTE, step=SECOND)
    assert s.info("j", "state", "runs", "failures-in-a-row") == ("paused", 6, 3)
    s("JOB", "RESUME", "j")
    s.live(MINUTE, step=SECOND)
    assert s.info("j", "state", "runs") == ("paused", 9)


def test_a_job_rests_for_longer_after_each_timeout_and_its_misses_say_so(s):
    loop = ["EVAL", "while true do redis.call('PING') end", 0]
    s.engine.hooks.before_command.listen(
        lambda call, command, args: command.name == "ping" and s.clock.advance(10 * SECOND)
    )
    s("JOB", "SET", "j", "EVERY", SECOND, "TIMEOUT", 1, *loop)
    s.live(SECOND)
    for rest in (10 * SECOND, 20 * SECOND, 40 * SECOND):
        assert s.info("j", "next-run") == s.clock.now_ms() + rest
        s.live(rest)
    assert s.history("j", "cause")[:2] == [None, "backoff"]
    s("JOB", "SET", "j", "EVERY", DAY, "START", 0, "RETRY", 1, 0, "TIMEOUT", 1, *loop)
    s.live(DAY)
    assert s.info("j", "state", "next-run") == ("failing", s.clock.now_ms() + 10 * SECOND)
