"""A task's runs: leases, outcomes and overlap."""

import pytest

from keydbpy.cron.tasks import MAX_LOSSES
from keydbpy.datatypes.job_dossier import MAX_OPEN_RUNS
from tests.simulation.world import Inbox
from tests.support.scheduling import DAY, MINUTE, SECOND, T0, Refused, words


def task(s, *options, name="j", schedule=("EVERY", SECOND), queue="q", **user):
    return s("JOB", "SET", name, *schedule, *options, "TASK", queue, "load", **user)


def take(s, *options, **user):
    return s("JOB", "TAKE", "q", *options, **user)


def take_one(s, *options):
    (run,) = take(s, "COUNT", 5, *options)
    return run


def report(s, word, run, *more):
    return s("JOB", word, run["job"], run["token"], *more)


def is_stale(s, run):
    before = s.jobs(), s.journal()
    for request in (["EXTEND"], ["DONE"], ["FAIL", "late"]):
        with pytest.raises(Refused, match=r"^STALE "):
            report(s, request[0], run, *request[1:])
    return (s.jobs(), s.journal()) == before


def states(s):
    return [run["state"] for run in s.info("j", "open-runs")]


def block(s, *options, db=0):
    client = s.engine.clients.new()
    client.db, client.link = db, Inbox()
    s.dispatcher.dispatch(client, words("JOB", "TAKE", "q", "BLOCK", 0, *options))
    return client


def test_a_slot_is_offered_once_and_its_outcome_is_the_jobs(s):
    task(s)
    assert take(s) == []
    s.live(SECOND)
    assert (states(s), s.info("j", "runs", "slots-run")) == (["waiting"], (0, 1))
    run = take_one(s)
    assert list(run) == ["job", "id", "token", "due", "attempt", "payload"]
    assert (run["job"], run["due"], run["attempt"], run["payload"]) == ("j", T0 + SECOND, 1, "load")
    assert (take(s), states(s)) == ([], ["running"])
    s.live(250)
    assert report(s, "DONE", run, "RESULT", "42 rows") == "OK"
    assert s.history("j", "status", "result", "duration-us") == [("ok", "42 rows", 250_000)]
    assert s.info("j", "open", "runs", "last-success", "created") == (0, 1, T0 + 1250, T0)


def test_a_report_sent_twice_changes_nothing_even_when_the_job_is_gone(s):
    task(s, schedule=("IN", 0))
    task(s, schedule=("IN", 1), name="k")
    s.live(1)
    done, failed = take(s, "COUNT", 2)
    for _ in range(2):
        assert (report(s, "DONE", done), report(s, "FAIL", failed, "no")) == ("OK", "OK")
    assert s.history("j", "status", "ended") == [("ok", "completed")]
    assert s.history("k", "status", "ended") == [("failed", "dead")]
    with pytest.raises(Refused, match=r"^STALE "):
        report(s, "DONE", failed)


def test_a_script_commits_its_writes_with_the_completion_and_never_twice(s):
    task(s)
    s.live(SECOND)
    script = "redis.call('JOB', 'DONE', KEYS[1], ARGV[1]) return redis.call('INCR', KEYS[2])"
    request = ["EVAL", script, 2, "j", "n", take_one(s)["token"]]
    assert s(*request) == 1
    with pytest.raises(Refused, match=r"^STALE "):
        s(*request)
    assert (s("GET", "n"), s.info("j", "runs")) == ("1", 1)


def test_a_one_shots_key_stays_until_its_run_has_ended(s):
    task(s, "UNTIL", T0 + MINUTE, schedule=("IN", 10))
    s.live(10)
    s.live(DAY)
    run = take_one(s)
    assert s("EXISTS", "j") == 1
    report(s, "DONE", run)
    assert (s("EXISTS", "j"), s("JOB", "QUEUES")) == (0, [])


def test_the_oldest_runs_go_first_whichever_stripes_they_are_in(s):
    for number in range(50):
        task(s, name=number, schedule=("AT", 100 - number))
    s.run_due()
    for node in (s.restarted(), s):
        assert [run["due"] for run in take(node, "COUNT", 40)] == list(range(51, 91))
    assert s.queues() == {(0, b"q"): (50, 10, 40)}


def test_a_lost_lease_is_offered_again_a_few_times_under_one_id(s):
    task(s, "RETRY", 3, 0, schedule=("IN", 0))
    s.run_due()
    runs = []
    for _ in range(MAX_LOSSES + 1):
        runs.append(take_one(s, "LEASE", 100))
        s.clock.advance(100)
        assert is_stale(s, runs[-1])
        s.run_due()
    assert [run["attempt"] for run in runs] == [1, 2, 3, 4, 5, 6]
    assert [len({run[field] for run in runs}) for field in ("id", "token")] == [1, 6]
    assert s.history("j", "status") == ["lost"] * MAX_LOSSES + ["failed"]
    assert (s("JOB", "DEAD", 0), s.totals()["cron_tasks_lost"]) == (["0", ["j"]], 6)


def test_a_lease_can_be_renewed_until_the_timeout(s):
    task(s, "TIMEOUT", 250, schedule=("EVERY", MINUTE))
    s.live(MINUTE)
    run = take_one(s, "LEASE", 100)
    s.live(90)
    assert report(s, "EXTEND", run) == 100
    s.live(90)
    assert report(s, "EXTEND", run, "LEASE", 5000) == 70
    s.live(70)
    assert is_stale(s, run)
    assert s.history("j", "status", "error") == [("failed", "ERR Task timed out after 250 ms")]


def test_the_servers_time_limit_is_for_scripts_only(s):
    task(s, schedule=("IN", 0))
    s.run_due()
    run = take_one(s, "LEASE", DAY)
    s.live(DAY - 1)
    assert report(s, "DONE", run) == "OK"


def test_a_long_runs_duration_is_kept_whole(s):
    task(s, schedule=("EVERY", DAY))
    s.live(DAY)
    run = take_one(s, "LEASE", DAY)
    s.live(DAY - 1)
    report(s, "DONE", run)
    assert s.info("j", "last-duration-us", "last-success") == ((DAY - 1) * 1000, T0 + 2 * DAY - 1)


def test_a_failure_is_retried_after_a_doubling_backoff_unless_it_is_final(s):
    task(s, "RETRY", 5, 100, schedule=("EVERY", MINUTE))
    s.live(MINUTE)
    for backoff in (100, 200):
        report(s, "FAIL", take_one(s), "HTTP 500")
        s.live(backoff - 1)
        assert (take(s), states(s), s.info("j", "state")) == ([], ["retrying"], "failing")
        s.live(1)
    report(s, "FAIL", take_one(s), "x" * 600, "FINAL")
    assert s.history("j", "attempt", "error") == [(1, "HTTP 500"), (2, "HTTP 500"), (3, "x" * 512)]
    assert s.info("j", "open", "failures", "slots-run") == (0, 3, 1)


@pytest.mark.parametrize("token", ["", "0", "zz", "0" * 16 + "1", "f" * 5000, "-" + "1" * 16])
def test_a_token_that_was_never_given_is_stale(s, token):
    task(s)
    s("SET", "string", 1)
    s("KEYDB.CRON", "script", "REPEAT", MINUTE, "return 1")
    s.live(SECOND)
    for name in ("j", "string", "script", "missing"):
        assert is_stale(s, {"job": name, "token": token})


def test_a_token_has_one_spelling(s):
    task(s)
    s.live(SECOND)
    token = take_one(s)["token"]
    for other in (token[:16] + "0" + token[16:], token[:16] + "1" + "0" * 16 + "1", token + " "):
        assert is_stale(s, {"job": "j", "token": other})
    assert s("JOB", "DONE", "j", token) == "OK"


def test_skip_misses_the_slots_that_find_a_run_open_and_says_why(s):
    task(s, "LIMIT", 2)
    s.live(3 * SECOND, step=SECOND)
    run = take_one(s)
    s.live(3 * SECOND, step=SECOND)
    report(s, "DONE", run)
    assert s.history("j", "status", "cause", "slots", "due", "through") == [
        ("missed", "untaken", 2, T0 + 2000, T0 + 3000),
        ("missed", "overlap", 3, T0 + 4000, T0 + 6000),
        ("ok", None, None, T0 + 1000, None),
    ]
    assert (s.info("j", "missed", "slots-run"), s.totals()["cron_missed"]) == ((5, 1), 5)


def test_a_missed_range_never_covers_a_slot_that_was_opened(s):
    task(s, "OVERLAP", "WAIT")
    s.live(4 * SECOND, step=2 * SECOND)
    assert s.history("j", "due", "through") == [(T0 + 1000, T0 + 1000), (T0 + 3000, T0 + 3000)]


def test_lost_leases_do_not_push_out_a_missed_range(s):
    task(s, "HISTORY", 2, schedule=("EVERY", MINUTE))
    s.live(MINUTE)
    s.live(MINUTE)
    for _ in range(3):
        take_one(s, "LEASE", 10)
        s.live(10)
    assert s.history("j", "status", "cause") == [("missed", "untaken")] + [("lost", None)] * 2


def test_wait_runs_the_slots_one_after_another(s):
    task(s, "OVERLAP", "WAIT")
    s.live(3 * SECOND, step=SECOND)
    assert states(s) == ["waiting", "queued", "queued"]
    for due in (1000, 2000, 3000):
        run = take_one(s)
        assert (run["due"] - T0, take(s)) == (due, [])
        report(s, "DONE", run)


def test_allow_runs_them_side_by_side_up_to_a_bound(s):
    task(s, "OVERLAP", "ALLOW", "MISFIRE", "ALL", schedule=("EVERY", 1))
    s.live(MAX_OPEN_RUNS + 200, step=200)
    runs = take(s, "COUNT", 10**6)
    assert len({run["id"] for run in runs}) == MAX_OPEN_RUNS
    assert s.history("j", "cause", "slots") == [("full", 200)]
    with pytest.raises(Refused, match="1000 open runs"):
        s("JOB", "RUN", "j")
    report(s, "DONE", runs[500])
    assert s.queues() == {(0, b"q"): (1, 0, 999)}


def test_replace_makes_the_old_token_stale(s):
    task(s, "OVERLAP", "REPLACE")
    s.live(SECOND)
    old = take_one(s)
    s.live(SECOND)
    assert is_stale(s, old)
    report(s, "DONE", take_one(s))
    assert s.history("j", "status", "due") == [("replaced", T0 + 1000), ("ok", T0 + 2000)]


def test_a_run_that_no_one_takes_shows_as_failing_until_someone_does(s):
    task(s, schedule=("IN", 0))
    s.live(MINUTE - 1)
    assert s.info("j", "state") == "active"
    s.live(1)
    assert s.info("j", "state", "last-status") == ("failing", "untaken")
    assert s("JOB", "QUEUES") == [
        {"queue": "q", "db": 0, "jobs": 1, "waiting": 1, "running": 0, "oldest-waiting": T0,
         "takers": 0},
    ]  # fmt: skip
    take_one(s)
    assert s.info("j", "state") == "active"


def test_a_run_that_replaces_an_untaken_one_goes_on_with_its_wait(s):
    task(s, "OVERLAP", "REPLACE")
    for second in range(1, 64):
        s.live(SECOND)
        assert (s.info("j", "state") == "failing") == (second > 60)
    assert s.info("j", "last-status") == "untaken"
    assert s("JOB", "QUEUES")[0]["oldest-waiting"] == T0 + SECOND
    assert take_one(s)["due"] == T0 + MINUTE + 3 * SECOND
    s.live(SECOND)
    assert s.info("j", "state") == "active"
    assert s("JOB", "QUEUES")[0]["oldest-waiting"] == T0 + MINUTE + 4 * SECOND


def test_a_paused_job_offers_only_what_is_run_by_hand(s):
    task(s)
    s.live(SECOND)
    s("JOB", "PAUSE", "j")
    assert take(s) == []
    run_id = s("JOB", "RUN", "j", "DUE", T0 + SECOND)
    by_hand = take_one(s)
    s("JOB", "RESUME", "j")
    assert (by_hand["id"], take(s)) == (run_id, [])
    report(s, "DONE", by_hand)
    assert take_one(s)["id"] != run_id
    assert s.history("j", "attempt", "trigger") == [(0, "hand")]


def test_kill_fails_the_runs_under_way(s):
    task(s, "OVERLAP", "ALLOW", "PAUSE-AFTER", 1)
    with pytest.raises(Refused, match=r"^NOTBUSY "):
        s("JOB", "KILL", "j")
    s.live(2 * SECOND, step=SECOND)
    (run,) = take(s)
    assert s("JOB", "KILL", "j") == "OK"
    assert is_stale(s, run)
    assert s.history("j", "error") == ["ERR The run was ended by JOB KILL"] * 2
    assert s.info("j", "state", "open") == ("paused", 0)


@pytest.mark.parametrize("schedule", [("EVERY", SECOND), ("EVERY", MINUTE)])
def test_an_update_keeps_the_runs_that_are_open(s, schedule):
    task(s, "OVERLAP", "WAIT")
    s.live(2 * SECOND, step=SECOND)
    run = take_one(s)
    task(s, schedule=schedule, queue="other")
    report(s, "DONE", run)
    assert s.queues() == {(0, b"other"): (1, 1, 0)}


def test_a_task_that_becomes_a_script_gives_its_runs_up(s):
    task(s)
    s.live(SECOND)
    run = take_one(s)
    s("JOB", "SET", "j", "EVERY", SECOND, "EVAL", "return 1", 0)
    assert is_stale(s, run)
    assert (s.history("j", "status"), s.queues()) == (["replaced"], {})
    s.live(MINUTE)
    assert s.info("j", "runs", "state") == (1, "active")


def test_open_runs_follow_the_key(s):
    task(s, "OVERLAP", "ALLOW")
    s.live(2 * SECOND, step=SECOND)
    (run,) = take(s)
    s("RENAME", "j", "k")
    s("MOVE", "k", 1)
    assert (take(s), s.queues()) == ([], {(1, b"q"): (1, 1, 1)})
    s("SWAPDB", 0, 1)
    payload = s("DUMP", "k").encode(errors="surrogateescape")
    s("FLUSHDB")
    assert (take(s), s.totals()["cron_tasks_running"], s.totals()["cron_tasks_waiting"]) == (
        [],
        0,
        0,
    )
    s("RESTORE", "j", 0, payload)
    assert (report(s, "DONE", run), take_one(s)["due"]) == ("OK", T0 + 2000)


def test_an_expired_job_does_not_hold_its_queue_up(s):
    task(s, name="old", schedule=("AT", 1))
    task(s, schedule=("AT", 2))
    s("PEXPIRE", "old", 1)
    s.run_due()
    s.clock.advance(2)
    assert [run["job"] for run in take(s)] == ["j"]


def test_a_lease_goes_on_after_a_restart_and_a_slot_opened_twice_has_one_id(s):
    task(s)
    before_the_slot = s.journal()
    s.live(SECOND)
    run = take_one(s)
    assert report(s.restarted(after=SECOND), "DONE", run) == "OK"
    behind = s.restarted(records=before_the_slot)
    behind.run_due()
    assert take_one(behind)["id"] == run["id"]
    assert is_stale(behind, run)


def test_a_lease_from_a_clock_that_was_ahead_is_put_right_by_rewind(s):
    task(s, schedule=("IN", 0))
    s.run_due()
    s.clock.step(DAY)
    take_one(s, "LEASE", 100)
    s.clock.step(-DAY)
    assert (s.info("j", "state"), s("JOB", "REWIND")) == ("held", 1)
    s.live(100)
    assert take_one(s)["attempt"] == 2


def test_blocked_takers_are_served_in_turn_and_only_from_their_database(s):
    elsewhere, gone, first, second, third = block(s, db=1), block(s), block(s), block(s), block(s)
    s.engine.retire(gone)
    task(s, name="a", schedule=("IN", 1))
    task(s, name="b", schedule=("IN", 2))
    s.live(2)
    got = [
        [run.items[1] for reply in c.link.replies for run in reply] for c in (first, second, third)
    ]
    assert (got, elsewhere.link.replies) == ([[b"a"], [b"b"], []], [])
    assert [queue["takers"] for queue in s("JOB", "QUEUES", "ALLDB")] == [1, 1]
    assert [queue["db"] for queue in s("JOB", "QUEUES", "ALLDB", "OFFSET", 1, "COUNT", 1)] == [1]
    third.pending.time_out()
    assert third.link.replies == [[]]


def test_a_user_takes_only_the_runs_of_keys_that_it_may_write(s):
    s("ACL", "SETUSER", "worker", "on", "~mine:*", "+job|take", "+job|done")
    s("ACL", "SETUSER", "mute", "on", "~*", "+job|take")
    task(s, name="theirs", schedule=("AT", 1))
    task(s, name="mine:1", schedule=("AT", 2))
    s.run_due()
    with pytest.raises(Refused, match=r"NOPERM .* 'job\|done'"):
        take(s, user="mute")
    assert [run["job"] for run in take(s, user="worker")] == ["mine:1"]
    assert take(s, user="worker") == []


def test_a_user_may_schedule_tasks_and_functions_but_send_no_lua(s):
    s("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', function() return 1 end)")
    s("ACL", "SETUSER", "app", "on", "~*", "+job|schedule", "+restore")
    s("JOB", "SCHEDULE", "j", "EVERY", SECOND, "TASK", "q", "", user="app")
    s("JOB", "SCHEDULE", "f", "EVERY", SECOND, "FCALL", "f", 0, user="app")
    for word, error in (("SCHEDULE", "needs JOB SET"), ("SET", "NOPERM")):
        with pytest.raises(Refused, match=error):
            s("JOB", word, "lua", "EVERY", SECOND, "EVAL", "return 1", 0, user="app")
    s("JOB", "SET", "lua", "EVERY", SECOND, "EVAL", "return 1", 0)
    s("RESTORE", "copy", 0, s("DUMP", "lua").encode(errors="surrogateescape"), user="app")
    s.live(SECOND)
    assert (s.info("f", "last-status"), s.info("copy", "last-error")[:6]) == ("ok", "NOPERM")
    report(s, "DONE", take_one(s))
    s("ACL", "SETUSER", "app", "-job|schedule")
    s.live(SECOND)
    assert (take(s), s.info("j", "last-status")) == ([], "refused")


def test_a_restored_run_is_offered_only_while_its_user_may_schedule_tasks(s):
    task(s, schedule=("IN", 0))
    s.run_due()
    s("ACL", "SETUSER", "app", "on", "~*", "+restore")
    s("RESTORE", "j", 0, s("DUMP", "j").encode(errors="surrogateescape"), "REPLACE", user="app")
    assert take(s) == []
    s.live(MINUTE, step=SECOND)
    assert (take(s), s.info("j", "state", "last-status")) == ([], ("failing", "refused"))
    s("ACL", "SETUSER", "app", "+job|schedule")
    s.live(5 * SECOND)
    assert (take_one(s)["job"], s.info("j", "state")) == ("j", "active")


def test_views_across_databases_show_only_those_that_the_user_may_use(s):
    s("ACL", "SETUSER", "app", "on", "~*", "+@all", "db=0")
    for db in (1, 0):
        s("SELECT", db)
        task(s)
    assert [row["db"] for row in s("JOB", "DATABASES", user="app")] == [0]
    assert [row["db"] for row in s("JOB", "QUEUES", "ALLDB", user="app")] == [0]
    assert [db for *_, db in s("JOB", "TOP", "SOONEST", "ALLDB", user="app")] == [0]


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ("SET j EVERY 5 TASK q a b", "a queue and a payload"),
        ("SET j EVERY 5 NX TASK q", "a queue and a payload"),
        (f"SET j EVERY 5 TASK {'q' * 257} a", "1 to 256 bytes"),
        ("SET j EVERY 5 OVERLAP NEVER TASK q a", "OVERLAP takes"),
        ("SET j EVERY 5 OVERLAP WAIT EVAL return 0", "only with TASK"),
        ("TAKE q COUNT 0", "COUNT must be positive"),
        ("TAKE q LEASE 0", "LEASE takes"),
        ("TAKE q BLOCK -1", "BLOCK takes"),
        ("TAKE q SOON", "syntax"),
        ("DONE j t RESULT", "syntax"),
        ("FAIL j t e NOW", "syntax"),
        ("QUEUES OFFSET -1", "OFFSET"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(s, request_, error):
    with pytest.raises(Refused, match=error):
        s("JOB", *request_.split())
    assert s.journal() == []
