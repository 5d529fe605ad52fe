"""A save replaces only a snapshot that this data set saved or came from."""

import pytest


def save(machine):
    machine.run("BGSAVE")
    machine.work()
    return (machine.disk.root / "dump.rdb").read_bytes()


def set_aside(machine):
    return [path.read_bytes() for path in sorted(machine.disk.root.glob("dump.set-aside-*.rdb"))]


@pytest.fixture
def backup(boot):
    """An older snapshot of a data set that has saved a newer one since."""
    machine = boot()
    machine.run("SET k old")
    older = save(machine)
    machine.run("SET k new")
    save(machine)
    return older


def test_a_backup_beside_an_aof_is_announced_and_set_aside_each_time(
    boot, backup, tmp_path, caplog
):
    for times in (1, 2):
        (tmp_path / "data" / "dump.rdb").write_bytes(backup)
        machine = boot()
        assert machine.run("GET k") == b"new"
        assert caplog.text.count("'dump.rdb' is not loaded, because the AOF is, and") == times
        assert save(machine) != backup
        assert set_aside(machine) == [backup] * times
        assert f"which is now 'dump.set-aside-{times}.rdb'" in caplog.text


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_a_backup_that_is_put_in_place_while_the_server_runs_is_set_aside(boot, backup, appendonly):
    machine = boot(appendonly=appendonly)
    (machine.disk.root / "dump.rdb").write_bytes(backup)
    save(machine)
    assert set_aside(machine) == [backup]


def test_what_was_saved_while_the_aof_was_off_is_not_lost_to_the_old_aof(boot, backup):
    machine = boot(appendonly="no")
    machine.run("SET k newest")
    newest = save(machine)
    machine = boot()
    save(machine)
    assert set_aside(machine) == [newest]


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_a_snapshot_that_was_loaded_or_saved_is_replaced(
    boot, backup, tmp_path, caplog, appendonly
):
    (tmp_path / "restored").mkdir()
    (tmp_path / "restored" / "dump.rdb").write_bytes(backup)
    boot("restored", appendonly=appendonly)
    for _ in range(2):
        machine = boot("restored", appendonly=appendonly)
        machine.run("APPEND k !")
        save(machine)
    assert (machine.run("GET k"), set_aside(machine), caplog.text) == (b"old!!", [], "")
