"""Files that each version of our formats wrote. They must load for ever, so never remake them."""

import shutil
from pathlib import Path

import pytest

from tests.persistence.machine import NOW
from tests.persistence.samples import YEAR_2100

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_a_snapshot_and_an_aof_of_version_1_load(boot, tmp_path, appendonly):
    shutil.copytree(FORMATS / "1", tmp_path / "data")
    run = boot(appendonly=appendonly).run
    assert run("GET text") == (b"hello, aof" if appendonly == "yes" else b"hello")
    assert run("PEXPIRETIME text") == YEAR_2100
    assert run("LRANGE list 0 -1") == [b"a", b"b"]
    assert run("HMGET hash f g") == [b"v", b"w"]
    assert (run("PTTL hash f"), run("PTTL hash g")) == (YEAR_2100 - NOW, -1)
    assert (run("SISMEMBER set m"), run("ZSCORE zset m")) == (1, 1.5)
    stream = run("XINFO STREAM stream")
    assert (stream["entries-added"], stream["max-deleted-entry-id"]) == (2, b"2-0")
    assert run("XINFO GROUPS stream")[0]["entries-read"] == 1
    assert run("FCALL answer 0") == 42
    assert run("DBSIZE") == 6
    assert run("SELECT 1", "PEXPIRETIME job") == 2 * YEAR_2100
    run([b"RESTORE", b"restored", b"0", (FORMATS / "1" / "job.dump").read_bytes()])
    for name in ("job", "restored"):
        job = run(f"JOB INFO {name}")
        assert (job["next-run"], job["args"]) == (YEAR_2100 + 60_000, [b"arg"])
