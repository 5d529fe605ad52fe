import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from keydbpy.check.inspection import check
from keydbpy.protocol.encoder import encode_command

KEPT = Path(__file__).parents[1] / "persistence" / "formats" / "1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(KEPT, tmp_path / "data")


@pytest.fixture
def increment(folder):
    return next(folder.glob("appendonlydir/*.incr.aof"))


def test_the_command_lists_a_snapshot_s_jobs(folder):
    command = [sys.executable, "-P", "-m", "keydbpy.check", folder / "dump.rdb"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "database 1: 1 key(s), of which 1 job(s)" in output
    assert '"job": "EVERY 60000", next run at 2100-01-01T00:01:00' in output


def test_an_aof_may_be_named_by_its_folder_or_by_any_of_its_files(folder, increment, capsys):
    for path in (folder, increment):
        assert check(str(path), False, False)
        assert '"job": "EVERY 60000"' in capsys.readouterr().out


def test_a_tear_is_repaired_on_request_and_the_old_file_is_kept(folder, increment, capsys):
    sound = increment.read_bytes()
    increment.write_bytes(sound + b"*3\r\n$3")
    assert not check(str(folder), False, False)
    assert f"from offset {len(sound)}" in capsys.readouterr().err
    with open(folder / "keydbpy.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert not check(str(folder), True, False)
        assert "a server is using" in capsys.readouterr().err
    assert check(str(folder), True, False)
    assert increment.read_bytes() == sound
    assert Path(f"{increment}.before-repair-1").read_bytes() == sound + b"*3\r\n$3"


def test_damage_is_cut_only_when_that_is_asked_for(folder, increment, capsys):
    damaged = increment.read_bytes().replace(b", aof", b", oaf")
    increment.write_bytes(damaged)
    assert not check(str(folder), True, False)
    assert "fail their checksum" in capsys.readouterr().err
    assert increment.read_bytes() == damaged
    assert check(str(folder), False, True)
    assert b"oaf" not in increment.read_bytes()


def test_damage_is_not_cut_from_under_a_later_file(folder, increment, capsys):
    damaged = increment.read_bytes().replace(b", aof", b", oaf")
    increment.write_bytes(damaged)
    (increment.parent / "later.aof").write_bytes(b"*2\r\n$3\r\nDEL\r\n$4\r\nlist\r\n")
    with open(increment.parent / "appendonly.aof.manifest", "a") as manifest:
        manifest.write("file later.aof seq 9 type i\n")
    assert not check(str(folder), False, True)
    assert "more files follow it" in capsys.readouterr().err
    assert increment.read_bytes() == damaged


@pytest.mark.parametrize("name, reason", [("job.rdb", "does not start"), ("none", "No such file")])
def test_what_is_no_snapshot_is_never_repaired(folder, capsys, name, reason):
    (folder / "job.dump").rename(folder / "job.rdb")
    assert not check(str(folder / name), True, True)
    assert reason in capsys.readouterr().err


def test_an_aof_with_a_record_that_fails_is_not_sound_and_is_not_cut(folder, increment, capsys):
    damaged = increment.read_bytes() + encode_command(b"XADD x NEWOPTION 1-1 f v".split())
    increment.write_bytes(damaged)
    assert not check(str(folder), True, True)
    assert 'in answer to "XADD"' in capsys.readouterr().err
    assert increment.read_bytes() == damaged
