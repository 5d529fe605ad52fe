"""What becomes of each record, as other servers write them too."""

import shlex

import pytest

from keydbpy.check.inspection import check
from keydbpy.persistence.loading import LoadError
from keydbpy.protocol.encoder import encode_command

FAILING = [
    "XADD x NEWOPTION 1-1 f v",
    "LPUSH a x",
    "INCRBY a one",
    "XGROUP CREATE missing g 0",
    "NOSUCH k",
    """EVAL "other.call('SET', 'k', 1)" 0""",
]
DELETED_WHILE_PENDING = [
    "XADD x 1-1 f v",
    "XGROUP CREATE x g 0",
    "XCLAIM x g one 0 1-1 TIME 5 RETRYCOUNT 1 FORCE JUSTID LASTID 1-1",
    "XDEL x 1-1",
    "XCLAIM x g two 0 1-1 TIME 6 RETRYCOUNT 2 FORCE JUSTID LASTID 1-1",
]


def records(*lines):
    return b"".join(encode_command([word.encode() for word in shlex.split(one)]) for one in lines)


def write_foreign_aof(tmp_path, *lines):
    folder = tmp_path / "data" / "appendonlydir"
    folder.mkdir(parents=True)
    (folder / "appendonly.aof.manifest").write_text("file appendonly.aof.1.incr.aof seq 1 type i\n")
    (folder / "appendonly.aof.1.incr.aof").write_bytes(records(*lines))


def pending(machine):
    return [(row[0], row[1], row[3]) for row in machine.run("XPENDING x g - + 10")]


@pytest.mark.parametrize("line", FAILING)
def test_a_record_that_fails_stops_the_start_unless_it_may_be_skipped(boot, tmp_path, caplog, line):
    write_foreign_aof(tmp_path, "SET a 1", "MULTI", line, "SET b 1", "EXEC")
    with pytest.raises(LoadError, match=rf"offset 42 .*{line.split()[0]}.*aof-skip-failed-records"):
        boot()
    assert boot(aof_skip_failed_records="yes").run("MGET a b") == [b"1", b"1"]
    assert "Skipped the AOF's record at offset 42" in caplog.text
    assert "The data lacks 1 record(s)" in caplog.text


@pytest.mark.parametrize("began_elsewhere", [False, True])
def test_a_write_that_a_script_hides_does_not_stop_the_next_start(
    boot, tmp_path, caplog, capsys, began_elsewhere
):
    if began_elsewhere:
        write_foreign_aof(tmp_path, "SET a 1")
    boot().run(
        """EVAL "redis.set_repl(redis.REPL_NONE) redis.call('SET', 'scratch', 1)
        redis.set_repl(redis.REPL_ALL) redis.call('RENAME', 'scratch', 'k')
        redis.call('SET', 'kept', 1)" 0"""
    )
    assert boot().run("MGET k kept") == [None, b"1"]
    assert "The data lacks 1 record(s)" in caplog.text
    assert check(str(tmp_path / "data"), False, False)
    assert "a start skips 1 record(s)" in capsys.readouterr().err


@pytest.mark.parametrize(
    "line", ["NOSUCH k", "SET k v NEW", "SET k", "XADD x NEW 1 f v", "RESTORE k 0 newer"]
)
def test_a_record_of_a_later_keydbpy_stops_the_start(boot, line):
    boot().increment().write_bytes(records(line))
    with pytest.raises(LoadError, match="cannot be applied"):
        boot()


def test_a_missing_database_is_never_skipped(boot):
    boot().increment().write_bytes(records("SELECT 99", "SET a 1"))
    with pytest.raises(LoadError, match="out of range"):
        boot(aof_skip_failed_records="yes")


def test_a_deleted_entry_that_redis_6_has_claimed_stays_pending(boot, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "appendonly.aof").write_bytes(records(*DELETED_WHILE_PENDING))
    assert pending(boot()) == pending(boot()) == [(b"1-1", b"two", 2)]


def test_a_deleted_entry_that_redis_7_has_claimed_is_pending_no_more(boot):
    boot().increment().write_bytes(records(*DELETED_WHILE_PENDING))
    assert pending(boot()) == []


def test_a_deleted_entry_that_a_rewrite_lists_as_pending_stays_so(boot):
    claim = "XCLAIM x g one 0 1-1 TIME 5 RETRYCOUNT 3 JUSTID FORCE"
    boot().increment().write_bytes(records("XADD x 2-1 f v", "XGROUP CREATE x g 2-1", claim))
    assert pending(boot()) == [(b"1-1", b"one", 3)]


def test_a_flush_of_jobs_is_logged_when_it_happens_and_not_at_each_start(boot, caplog):
    boot().run("KEYDB.CRON job REPEAT 1000 'return 1'", "FLUSHALL")
    assert boot().run("DBSIZE") == 0
    assert caplog.text.count("FLUSHALL removed 1 scheduled job") == 1
