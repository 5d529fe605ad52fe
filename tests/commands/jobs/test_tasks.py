"""Tasks and runaway jobs on real servers: threads, sockets, files and kills."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support.servers import wait_for

LOOP = "redis.call('incr', 'n') while true do end"
FAIL = ["EVAL", "return redis.error_reply('ERR no')", 0]


def job(r, *words):
    return r.execute_command("JOB", *words)


def take(r, *options):
    return job(r, "TAKE", "q", *options)


def test_blocked_takers_on_all_workers_get_each_run_once(server, r):
    def work(_):
        client, names = server.client(), []
        while runs := take(client, "COUNT", 3, "BLOCK", 0):
            for run in runs:
                assert job(client, "DONE", run[b"job"], run[b"token"]) == b"OK"
                names.append(run[b"job"])
        return names

    with ThreadPoolExecutor(6) as pool:
        results = pool.map(work, range(6))
        with r.pipeline(transaction=False) as pipeline:
            for number in range(300):
                job(pipeline, "SET", number, "IN", number // 3, "TASK", "q", "")
            pipeline.execute()
        wait_for(lambda: [(q[b"jobs"], q[b"takers"]) for q in job(r, "QUEUES")] == [(0, 6)])
        for client in r.client_list():
            r.client_unblock(client["id"])
        taken = Counter(name for names in results for name in names)
    assert taken == {b"%d" % number: 1 for number in range(300)}
    assert (r.dbsize(), job(r, "QUEUES")) == (0, [])


def test_a_wait_ends_empty_and_a_transaction_never_waits(r):
    assert take(r, "BLOCK", 1) == []
    job(r, "SET", "j", "CRON", "@yearly", "TASK", "q", b"\x00\r\n")
    with r.pipeline() as transaction:
        take(transaction, "BLOCK", 0)
        job(transaction, "RUN", "j")
        take(transaction)
        nothing, run_id, (run,) = transaction.execute()
    assert (nothing, run[b"id"], run[b"payload"]) == ([], run_id, b"\x00\r\n")


def test_runs_letters_and_backfills_survive_kills_a_failover_and_migrate(start_server):
    primary, replica = start_server("--appendonly", "yes"), start_server()
    r, other = primary.client(), replica.client()
    job(r, "SET", "reminder", "IN", 0, *FAIL)
    job(r, "SET", "j", "EVERY", 1000, "START", 0, "PAUSED", "TASK", "q", "")
    now = r.time()[0] * 1000
    assert job(r, "BACKFILL", "j", now - 4999, now) == 5
    dues = []

    def finish_one_across(event, client):
        (run,) = take(r, "BLOCK", 0)
        event()
        assert job(client, "DONE", "j", run[b"token"]) == b"OK"
        assert job(client, "DEAD", 0)[1] == [b"reminder"]
        dues.append(run[b"due"])

    def crash():
        primary.kill()
        primary.start()
        r.connection_pool.disconnect()

    def rewrite_and_crash():
        r.bgrewriteaof()
        wait_for(lambda: r.info("persistence")["aof_rewrite_in_progress"] == 0)
        crash()

    def fail_over():
        with ThreadPoolExecutor(1) as pool:
            blocked = pool.submit(take, replica.client(), "BLOCK", 0)
            wait_for(lambda: job(other, "QUEUES"))
            other.replicaof("127.0.0.1", primary.port)
            with pytest.raises(redis.ResponseError, match="UNBLOCKED"):
                blocked.result()
        wait_for(lambda: other.info("replication")["master_link_status"] == "up")
        with pytest.raises(redis.ReadOnlyError):
            take(other)
        other.replicaof("NO", "ONE")

    def migrate_back():
        r.migrate("127.0.0.1", primary.port, ["j"], 0, 5000, replace=True)

    wait_for(lambda: job(r, "DEAD", 0)[1])
    finish_one_across(crash, r)
    finish_one_across(rewrite_and_crash, r)
    finish_one_across(fail_over, other)
    r, other = other, r
    finish_one_across(migrate_back, other)
    r = other
    finish_one_across(lambda: None, r)
    assert [due - dues[0] for due in dues] == [0, 1000, 2000, 3000, 4000]
    assert [row[b"due"] for row in job(r, "HISTORY", "j")] == dues[::-1]


def test_a_looping_job_is_named_and_can_be_paused_held_and_killed(start_server):
    server = start_server("--server-threads", 1, "--busy-reply-threshold", 20)
    job(server.client(db=5), "SET", "loop", "EVERY", 10, "EVAL", LOOP, 0)
    wait_for(lambda: 'The job "loop" in database 5 is slow' in server.log())
    r = server.client(db=5)
    with pytest.raises(redis.ResponseError, match=r'^BUSY .* job "loop" in database 5'):
        r.get("n")
    with pytest.raises(redis.ResponseError, match=r"^BUSY "):
        job(server.client(), "KILL", "loop")
    assert r.config_set("cron-enabled", "no")
    assert job(r, "PAUSE", "loop") == job(r, "KILL", "loop") == b"OK"
    wait_for(lambda: "ended by JOB KILL" in server.log())

    def is_free():
        try:
            return r.get("n") == b"1"
        except redis.ResponseError:
            return False

    wait_for(is_free)
    info = job(r, "INFO", "loop")
    assert (info[b"state"], info[b"failures"]) == (b"paused", 1)
    assert r.info("cron")["cron_status"] == "disabled"


def test_a_job_rests_after_a_timeout_and_kill_needs_no_threshold(r):
    job(r, "SET", "loop", "EVERY", 1, "START", 0, "EVAL", LOOP, 0)

    def kill():
        try:
            return job(r, "KILL", "loop")
        except redis.ResponseError as error:
            assert str(error).startswith("NOTBUSY ")

    wait_for(kill)
    info = job(r, "INFO", "loop")
    assert info[b"next-run"] >= info[b"last-run"] + 1000
    job(r, "SET", "loop", "EVERY", 1, "START", 0, "TIMEOUT", 1, "EVAL", LOOP, 0)
    wait_for(lambda: job(r, "INFO", "loop")[b"failures"] == 2)
    info = job(r, "INFO", "loop")
    assert b"timed out" in info[b"last-error"] and info[b"next-run"] >= info[b"last-run"] + 2000
    r.delete("loop")
