import pytest
import redis

from tests.persistence.rdb.handmade import aux, keydb_job, payload, string, strings
from tests.persistence.samples import YEAR_2100
from tests.support.servers import wait_for

COUNT = "redis.call('INCR', 'runs')"


def test_a_restored_job_runs_as_the_restoring_user_also_after_a_restart(start_server, tmp_path):
    (tmp_path / "users.acl").write_text("user mover on nopass ~* +@all\n")
    server = start_server("--aclfile", tmp_path / "users.acl")
    r = server.client()
    r.execute_command("KEYDB.CRON", "job", "REPEAT", 5, COUNT, 0)
    dumped = r.dump("job")
    r.delete("job", "runs")
    server.client(username="mover", password="any").restore("again", 0, dumped)
    wait_for(lambda: r.get("runs"))
    assert r.execute_command("JOB", "INFO", "again")[b"user"] == b"mover"
    server.kill()
    assert server.start().client().execute_command("JOB", "INFO", "again")[b"user"] == b"mover"


def test_keydb_s_payload_of_a_job_is_restored(r):
    body = b"\x40" + keydb_job(b"return 1", YEAR_2100, 5000) + aux(b"mvcc-tstamp", bytes(8))
    r.restore("job", 0, payload(body))
    assert r.execute_command("JOB", "INFO", "job")[b"next-run"] == YEAR_2100 + 5000


@pytest.mark.parametrize(
    "data, error",
    [
        (b"", "version or checksum"),
        (payload(b"\0\x01v")[:-1] + b"?", "version or checksum"),
        (payload(b"\0\x01v", version=99), "version or checksum"),
        (payload(b""), "Bad data format"),
        (payload(b"\x01" + strings()), "Bad data format"),
        (payload(b"\x01\x81" + b"\xff" * 8), "Bad data format"),
        (payload(b"\0\xc3\x02\x81" + b"\x3f" * 8 + b"\0a"), "Bad data format"),
        (payload(b"\xc8" + string(b"\x01not a job")), "Bad data format"),
    ],
)
def test_a_bad_payload_is_refused_and_replaces_nothing(r, data, error):
    r.set("k", "old")
    with pytest.raises(redis.ResponseError, match=error):
        r.restore("k", 0, data, replace=True)
    assert r.get("k") == b"old"


def test_restore_sets_deadline_and_idle_time(r):
    data = payload(b"\0\x01v")
    r.restore("k", 100_000, data, idletime=5000)
    assert r.object("idletime", "k") >= 5000
    assert 0 < r.pttl("k") <= 100_000
    r.restore("k", 0, data, replace=True)
    assert r.pttl("k") == -1
    r.restore("k", 1, data, replace=True, absttl=True)
    assert r.dbsize() == 0


@pytest.mark.parametrize(
    "words, error",
    [
        ("-1", "Invalid TTL"),
        ("0 IDLETIME -1", "Invalid IDLETIME"),
        ("0 FREQ 256", "Invalid FREQ"),
        ("0 FREQ 1 IDLETIME 1", "syntax"),
        ("0 FREQ", "syntax"),
    ],
)
def test_restore_checks_its_options(r, words, error):
    ttl, *options = words.split()
    with pytest.raises(redis.ResponseError, match=error):
        r.execute_command("RESTORE", "k", ttl, payload(b"\0\x01v"), *options)
