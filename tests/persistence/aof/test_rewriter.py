import errno
import io
import itertools
import shutil

import pytest

from keydbpy.persistence.rdb.format import RdbError


def files_of(machine):
    return sorted(path.name for path in (machine.disk.root / "appendonlydir").iterdir())


def keep_every_state(machine, tmp_path, note):
    """Copies the files before each change, as a kill there would leave them."""
    states = []

    def copy(operation):
        states.append((f"crash{len(states)}", note()))
        shutil.copytree(machine.disk.root, tmp_path / states[-1][0])

    machine.disk.before = copy
    return states


def full_sync(machine, data):
    transfer = machine.persistence.receive()
    try:
        transfer.load(io.BytesIO(data).read)
        machine.dispatcher.exclusively(lambda call: transfer.install(call, lambda: None))
    finally:
        transfer.close()


def test_a_kill_at_any_step_of_a_rewrite_loses_and_doubles_nothing(boot, tmp_path):
    machine = boot()
    machine.run("SELECT 1")
    counts = [machine.run("INCR n")]
    states = keep_every_state(machine, tmp_path, lambda: counts[-1])
    machine.run("BGREWRITEAOF")
    while machine.persistence.step():
        counts.append(machine.run("INCR n"))
    counts.append(machine.run("INCR n"))
    assert len(states) > 15
    for name, acknowledged in states:
        revived = boot(name)
        assert int(revived.run("SELECT 1", "GET n")) - acknowledged in (0, 1)
        revived.work()
        assert len([name for name in files_of(revived) if "temp" not in name]) == 3


def test_a_kill_at_any_step_of_the_first_start_keeps_the_snapshot_s_data(boot, tmp_path):
    source = boot(appendonly="no")
    source.run("SET k v", "BGSAVE")
    source.work()
    machine = boot(load=False)
    states = keep_every_state(machine, tmp_path, lambda: None)
    machine.persistence.load()
    assert [boot(name).run("GET k") for name, _ in states] == [b"v"] * len(states)
    (tmp_path / "data" / "dump.rdb").unlink()
    assert boot().run("GET k") == b"v"


@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_a_failure_at_any_step_of_a_rewrite_costs_nothing(boot, policy):
    for failing in itertools.count():
        machine = boot(f"try{failing}", appendfsync=policy)
        machine.run("INCR n", "BGREWRITEAOF")
        machine.persistence.aof.store.sync()
        operations = itertools.count()

        def fail_once(operation, operations=operations, failing=failing):
            if next(operations) == failing and (policy, operation) != ("no", "sync"):
                raise OSError(errno.EIO, "broken")

        machine.disk.before = fail_once
        while machine.persistence.step():
            machine.send("INCR n")
        machine.disk.before = lambda operation: None
        machine.work(seconds=5)
        count = machine.run("INCR n")
        revived = boot(f"try{failing}")
        revived.work()
        assert (revived.run("GET n"), len(files_of(revived))) == (b"%d" % count, 3)
        if next(operations) <= failing:
            break
    assert failing > 10


def test_the_aof_is_rewritten_when_it_has_grown_enough(boot):
    machine = boot(auto_aof_rewrite_min_size=2000)
    sizes = []
    for _ in range(200):
        machine.run("INCR n")
        machine.work()
        sizes.append(machine.persistence.aof.size())
    assert 1900 < max(sizes) <= 2000
    assert machine.persistence.rewriter.attempts.count >= 3
    assert boot().run("GET n") == b"200"


def test_an_aof_that_is_turned_on_again_starts_from_the_data_of_then(boot):
    machine = boot()
    machine.run("RPUSH log before", "CONFIG SET appendonly no", "RPUSH log off")
    machine.run("CONFIG SET appendonly yes", "RPUSH log waiting")
    machine.persistence.step()
    machine.run("RPUSH log rewriting")
    assert machine.persistence.durable_offset() == -1
    machine.work()
    expected = machine.run("RPUSH log on", "LRANGE log 0 -1")
    assert len(files_of(machine)) == 3
    assert boot().run("LRANGE log 0 -1") == expected


def test_turning_the_aof_off_ends_a_rewrite_and_keeps_the_old_files(boot):
    machine = boot()
    before = files_of(machine)
    machine.run("SET kept 1", "BGREWRITEAOF")
    assert "already in progress" in machine.error("BGREWRITEAOF")
    machine.persistence.step()
    machine.run("CONFIG SET appendonly no", "SET unrecorded 1")
    machine.work()
    assert files_of(machine) == before
    assert boot().run("KEYS *") == [b"kept"]


def test_a_rewrite_with_the_aof_off_writes_the_data_once(boot):
    machine = boot(appendonly="no")
    machine.run("SET kept 1", "BGREWRITEAOF")
    machine.work()
    machine.run("SET unrecorded 1")
    assert boot().run("KEYS *") == [b"kept"]


def test_a_kill_during_a_full_sync_finds_the_old_history_or_the_new(boot, tmp_path):
    primary, machine = boot("primary"), boot()
    primary.run("SET theirs 1")
    machine.run("SELECT 2", "SET ours 1", "BGREWRITEAOF")
    machine.persistence.step()
    histories = [machine.data(), primary.data()]
    states = keep_every_state(machine, tmp_path, lambda: None)
    full_sync(machine, primary.rdb())
    machine.work()
    found = [histories.index(boot(name).data()) for name, _ in states]
    assert found == sorted(found) and set(found) == {0, 1}
    machine.run("SET after 1")
    assert len(files_of(machine)) == 3
    assert machine.data() == boot().data()


def test_a_failed_full_sync_leaves_the_data_and_the_aof_as_they_were(boot):
    primary, machine = boot("primary"), boot()
    primary.run("SET theirs 1")
    machine.run("SET ours 1")
    with pytest.raises(RdbError):
        full_sync(machine, primary.rdb()[:-1])
    machine.disk.failing = {"rename"}
    with pytest.raises(OSError, match="rename"):
        full_sync(machine, primary.rdb())
    assert sorted(machine.run("SET more 1", "KEYS *")) == [b"more", b"ours"]
    assert machine.data() == boot().data()
