"""A run as one unit: its record, its rights, and the states of the server that stop it."""

import pytest

from keydbpy.config.settings.cron import CRON_ENABLED
from keydbpy.cron.finished import KEPT_MS, MAX_FINISHED
from keydbpy.engine import flags as flag
from keydbpy.engine.gates import POSTPONED, Cause
from keydbpy.engine.status import Hold
from shards.routing import STRIPES
from tests.support.scheduling import LOG_SLOT, MINUTE, SECOND, T0, Refused


def test_every_prefix_of_the_journal_holds_each_run_whole_or_not_at_all(s):
    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT)
    s("KEYDB.CRON", "once", "SINGLE", 150, LOG_SLOT)
    first = len(s.journal())
    s.live(200, step=50)
    records = s.journal()
    for end in range(first, len(records) + 1):
        survivor = s.restarted(records=records[:end])
        survivor.run_due()
        log = survivor.log()
        assert sorted(log) in ([100, 150, 200], [150, 200])
        assert survivor.info("j", "missed") == (100 not in log)


def test_a_run_that_writes_nothing_is_recorded_too(s):
    s("KEYDB.CRON", "j", "REPEAT", 100, "return 1")
    s.live(100)
    assert s.restarted().info("j", "runs", "next-run") == (1, T0 + 200)


@pytest.mark.parametrize(
    ("action", "repeats", "singles"),
    [
        ("redis.call('DEL', name)", [100], [100]),
        ("redis.call('SET', name, 'text')", [100], [100]),
        ("redis.call('PEXPIRE', name, 0)", [100], [100]),
        ("redis.call('JOB', 'PAUSE', name)", [100], [100]),
        ("redis.call('RENAME', name, name .. '+')", [100, 200, 300], [100]),
        ("redis.pcall('COPY', name, 'twin')", [100, 200, 200, 300, 300], [100]),
        ("redis.pcall('MOVE', name, 3)", [100, 200, 300], [100]),
        ("redis.call('SWAPDB', 0, 3)", [100, 200, 300], [100]),
        ("redis.call('FLUSHDB')", [100], [100]),
        ("redis.call('KEYDB.CRON', name, 'SINGLE', 150, ARGV[1], 0, ARGV[1])", *[[100, 250]] * 2),
        (
            "redis.call('KEYDB.CRON', name, 'REPEAT', 100, ARGV[1], 0, ARGV[1], redis.job.due)",
            *[[100, 200, 300]] * 2,
        ),
    ],
)
@pytest.mark.parametrize("mode", ["REPEAT", "SINGLE"])
def test_no_slot_runs_twice_whatever_a_script_does_to_its_own_key(
    s, mode, action, repeats, singles
):
    script = f"local name = redis.job.name; {action}; redis.call('SELECT', 9); {LOG_SLOT}"
    s("KEYDB.CRON", "j", mode, 100, script, 0, script)
    for _ in range(6):
        s.live(50)
    s("SELECT", 9)
    assert s.log() == (repeats if mode == "REPEAT" else singles)
    assert s.totals()["cron_failures"] == 0


@pytest.mark.parametrize(
    ("move", "db", "name"),
    [
        (("RENAME", "j", "k"), 0, "k"),
        (("RENAME", "j", "j"), 0, "j"),
        (("MOVE", "j", 2), 2, "j"),
        (("SWAPDB", 0, 5), 5, "j"),
    ],
)
def test_the_schedule_follows_the_key(s, move, db, name):
    s("KEYDB.CRON", "j", "REPEAT", 100, "redis.call('SET', 'seen', redis.job.name)")
    s(*move)
    s.live(100)
    s("SELECT", db)
    assert (s("GET", "seen"), s.info(name, "runs"), s.scheduler.alarm.armed()) == (name, 1, 1)


@pytest.mark.parametrize(
    "end",
    [
        ("DEL", "j"),
        ("UNLINK", "j"),
        ("SET", "j", "v", "KEEPTTL"),
        ("PEXPIRE", "j", 0),
        ("FLUSHALL",),
    ],
)
def test_a_job_that_goes_just_as_it_comes_due_does_not_run(s, end):
    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT)
    s.clock.advance(100)
    s.engine.gates.close(Cause.PAUSE, lambda client, flags: POSTPONED)
    s.run_due()
    s.engine.gates.open(Cause.PAUSE)
    s(*end)
    s.live(SECOND, step=100)
    assert (s.log(), s.scheduler.alarm.armed(), s.totals()["cron_jobs"]) == ([], 0, 0)


def test_a_flush_takes_far_off_jobs_out_of_the_wheel_and_logs_how_many(s, caplog):
    for number in range(20):
        s("KEYDB.CRON", f"j{number}", "SINGLE", 10**12, "return 1")
    s("FLUSHDB")
    s.live(2 * STRIPES, step=1)
    assert s.scheduler.alarm.armed() == 0
    assert "FLUSHDB removed 20 scheduled job(s)" in caplog.text


def test_expire_ends_a_job_and_persist_undoes_that(s):
    for name in ("ends", "stays"):
        s("KEYDB.CRON", name, "REPEAT", 100, "redis.call('INCR', KEYS[1])", 1, f"{name}:n")
        s("PEXPIRE", name, 250)
    s("PERSIST", "stays")
    s.live(500, step=100)
    assert s("MGET", "ends:n", "stays:n") == ["2", "5"]
    assert (s("EXISTS", "ends"), s("TTL", "stays")) == (0, -1)


def test_a_failed_single_keeps_its_writes_and_goes_and_can_be_looked_up_for_a_while(s):
    s("KEYDB.CRON", "j", "SINGLE", 10, "redis.call('SET', 'a', 1); redis.call('LPOP', 'a')")
    s.live(10)
    assert (s("GET", "a"), s("JOB", "INFO", "j")) == ("1", None)
    for node in (s, s.restarted()):
        (run,) = node("JOB", "HISTORY", "j")
        assert (run["status"], run["error"][:9]) == ("failed", "WRONGTYPE")
    s("JOB", "FORGET", "j")
    assert len(s("JOB", "HISTORY", "j")) == 1
    s.live(KEPT_MS + 1)
    assert s("JOB", "HISTORY", "j") == []


def test_the_list_of_finished_jobs_is_capped(s):
    for number in range(MAX_FINISHED + 1):
        s("KEYDB.CRON", number, "SINGLE", 1 + number, "return 1")
    s.live(MINUTE)
    assert [len(s("JOB", "HISTORY", name)) for name in (0, 1, MAX_FINISHED)] == [0, 1, 1]


@pytest.mark.parametrize(
    ("gate", "error", "having"),
    [
        (Cause.OUT_OF_MEMORY, "OOM command not allowed", flag.DENYOOM),
        (Cause.DISK, "MISCONF the disk is full", flag.WRITE),
        (Cause.TOO_FEW_REPLICAS, "NOREPLICAS Not enough", flag.WRITE),
    ],
)
def test_a_refused_run_keeps_its_slot_and_is_tried_again_with_back_off(s, gate, error, having):
    s("KEYDB.CRON", "j", "SINGLE", 10, LOG_SLOT)
    s.engine.gates.refuse(gate, error, having)
    records = s.journal()
    s.live(20 * SECOND, step=10)
    state, last_error, runs = s.info("j", "state", "last-error", "runs")
    assert (state, last_error[: len(error)], runs) == ("failing", error, 0)
    assert s("JOB", "LIST", 0, "STATE", "failing") == ["0", ["j"]]
    assert 5 < s.totals()["cron_refusals"] < 15
    assert gate is Cause.OUT_OF_MEMORY or s.journal() == records
    s.engine.gates.open(gate)
    s.live(5 * SECOND)
    assert (s.log(), s("EXISTS", "j"), s.totals()["cron_jobs_failing"]) == ([10], 0, 0)


def test_a_fault_in_the_server_during_a_run_neither_stops_the_job_nor_repeats_the_slot(s):
    def fault(call, event_class, event, key):
        if event == b"CRON Executed":
            raise MemoryError

    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT)
    s.engine.hooks.key_event.listen(fault)
    s.live(100)
    assert s.info("j", "state") == "failing"
    assert s.restarted().info("j", "next-run") == T0 + 200
    s.engine.hooks.key_event.listen(fault, wanted=False)
    s.live(100, step=10)
    assert (s.log(), s.info("j", "state")) == ([100, 200], "active")


def test_a_job_that_deletes_runs_when_memory_is_full(s):
    s("SET", "junk", 1)
    s("KEYDB.CRON", "j", "SINGLE", 10, "redis.call('DEL', 'junk')")
    s.engine.gates.refuse(Cause.OUT_OF_MEMORY, "OOM command not allowed", flag.DENYOOM)
    s.live(10)
    assert s("DBSIZE") == 0


def test_a_script_cannot_pass_its_own_error_off_as_a_refusal(s):
    s("KEYDB.CRON", "j", "SINGLE", 10, "return redis.error_reply('OOM command not allowed')")
    s.live(10)
    assert s("EXISTS", "j") == 0


@pytest.mark.parametrize("reason", ["disabled", "replica", "loading", "running"])
def test_held_jobs_miss_their_slots_and_go_on_when_the_hold_ends(s, reason):
    engine = s.engine
    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT)
    engine.config.set(CRON_ENABLED, reason != "disabled")
    if reason in ("replica", "loading"):
        engine.status.set(Hold[reason.upper()], True)
    if reason == "running":
        engine.gates.refuse(Cause.LOADING, "LOADING")
    s.live(350, step=50)
    assert (s.totals()["cron_status"], s.totals()["cron_runs"]) == (reason, 0)
    engine.config.set(CRON_ENABLED, True)
    for hold in Hold:
        engine.status.set(hold, False)
    engine.gates.open(Cause.LOADING)
    s.live(50)
    assert (s.log(), s.info("j", "missed")) == ([300, 400], 2)


def test_a_job_has_the_rights_that_its_creator_has_at_the_time_of_the_run(s):
    s("ACL", "SETUSER", "app", "on", "~j", "+keydb.cron", "+rpush")
    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT, user="app")
    s.live(100)
    assert (s.log(), s.info("j", "state")) == ([], "failing")
    s("ACL", "SETUSER", "app", "~log")
    s.live(100)
    assert (s.log(), s.info("j", "state")) == ([200], "active")
    s("ACL", "SETUSER", "app", "-@scripting")
    s.live(100)
    assert (s.log(), s.info("j", "last-error")[:6]) == ([200], "NOPERM")


def test_the_job_of_a_deleted_user_fails_visibly_while_others_run(s):
    s("ACL", "SETUSER", "app", "on", "~*", "+@all")
    s("KEYDB.CRON", "orphan", "SINGLE", 50, LOG_SLOT, user="app")
    s("KEYDB.CRON", "other", "SINGLE", 100, LOG_SLOT)
    s("ACL", "DELUSER", "app")
    s.live(100)
    assert s.log() == [100]
    assert s.info("orphan", "state", "failures", "last-error") == (
        "failing", 1, 'NOPERM The job\'s user "app" does not exist',
    )  # fmt: skip
    s("ACL", "SETUSER", "app", "on", "~*", "+@all")
    s.live(5 * SECOND)
    assert s.log() == [100, 50]


def test_a_copy_has_the_rights_of_whoever_copied_it_on_every_node(s):
    s("ACL", "SETUSER", "app", "on", "~j*", "+@all")
    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT)
    s("COPY", "j", "j2", user="app")
    s.live(100)
    assert (s.log(), s.info("j2", "state")) == ([100], "failing")
    assert s.restarted().info("j2", "user") == "app"


@pytest.mark.parametrize(("owner", "caller"), [("default", "app"), ("app", "default")])
def test_a_run_by_hand_has_no_right_that_the_owner_or_the_caller_lacks(s, owner, caller):
    s("ACL", "SETUSER", "app", "on", "~j", "+@all")
    s("KEYDB.CRON", "j", "REPEAT", MINUTE, LOG_SLOT, user=owner)
    with pytest.raises(Refused, match="permissions"):
        s("JOB", "RUN", "j", user=caller)
    assert s.log() == []


def test_lateness_is_counted_from_the_time_that_a_run_was_due(s):
    for number in range(100):
        s("KEYDB.CRON", number, "SINGLE", 100 if number else 60, "return 1")
    s.live(102)
    totals = s.totals()
    assert [totals[f"cron_lateness_{p}_usec"] for p in ("p50", "p99", "max")] == [
        2000,
        2000,
        42_000,
    ]
    assert "1000=0,2000=99,5000=0,10000=0,25000=0,50000=1" in totals["cron_lateness_histogram_usec"]


@pytest.mark.parametrize("record_arrives", [True, False])
def test_after_a_failover_just_as_a_run_is_due_its_writes_are_there_once(s, record_arrives):
    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT)
    before_the_run = s.journal()
    s.live(100)
    replica = s.restarted(records=s.journal() if record_arrives else before_the_run)
    replica.engine.status.set(Hold.REPLICA, True)
    replica.live(50)
    assert replica.totals()["cron_runs"] == 0
    replica.engine.status.set(Hold.REPLICA, False)
    replica.run_due()
    assert replica.log() == [100]
