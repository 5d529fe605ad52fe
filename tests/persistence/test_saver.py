import errno
import os
import stat

import pytest

from keydbpy.persistence import report
from keydbpy.persistence.disk import SystemDisk


@pytest.mark.parametrize("steps", [0, 2])
def test_a_cancelled_save_leaves_the_file_alone_and_is_no_failure(boot, steps):
    machine = boot(save="3600 1")
    machine.run("SETRANGE big 500000 x", "BGSAVE")
    for _ in range(steps):
        assert machine.persistence.step()
    assert machine.run("BGSAVE cancel").text == b"Background saving cancelled"
    machine.work()
    assert not list(machine.disk.root.glob("*.rdb"))
    info = report.fields(machine.persistence)
    assert (info["rdb_bgsave_in_progress"], info["rdb_last_bgsave_status"]) == (0, "ok")
    assert "not in progress or scheduled" in machine.error("BGSAVE CANCEL")
    machine.run("SET after 1", "BGSAVE")
    machine.work()
    assert boot(appendonly="no").run("DBSIZE") == 2


def test_a_save_that_a_transaction_has_scheduled_can_be_cancelled_there(boot):
    machine = boot()
    replies = machine.run("MULTI", "BGSAVE", "BGSAVE CANCEL", "EXEC")
    assert replies[1].text == b"Scheduled background saving cancelled"
    machine.work()
    assert not list(machine.disk.root.glob("*.rdb"))
    assert machine.run("BGSAVE").text == b"Background saving started"


def fail_to_sync_directories(monkeypatch, code):
    def fsync(descriptor, real=os.fsync):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_file_system_that_cannot_sync_a_directory_works(boot, monkeypatch):
    fail_to_sync_directories(monkeypatch, errno.EINVAL)
    machine = boot(load=False)
    machine.disk.sync_directory = lambda path: SystemDisk().sync_directory(machine.disk.root / path)
    machine.persistence.load()
    machine.run("SET k v", "BGSAVE", "BGREWRITEAOF")
    machine.work()
    info = report.fields(machine.persistence)
    assert info["rdb_last_bgsave_status"] == info["aof_last_bgrewrite_status"] == "ok"
    assert boot().run("GET k") == boot(appendonly="no").run("GET k") == b"v"


def test_a_directory_that_fails_to_sync_is_an_error(tmp_path, monkeypatch):
    fail_to_sync_directories(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        SystemDisk().sync_directory(tmp_path)
