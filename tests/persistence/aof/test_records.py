import pytest

from keydbpy.persistence.loading import LoadError
from keydbpy.protocol.encoder import encode_command


def record(line):
    return encode_command(line.encode().split())


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


@pytest.fixture
def written(boot):
    """An increment, its bytes, and by size after each unit the data up to there."""
    machine = boot(server_threads=1, databases=1)
    path = machine.increment()
    states = {0: {}}
    for unit in (["SET a 1"], ["MULTI", "INCR a", "RPUSH b x", "EXEC"], ["SET c three"]):
        machine.run(*unit)
        states[path.stat().st_size] = machine.data()
    return path, path.read_bytes(), states


def test_a_file_that_ends_at_any_byte_gives_the_whole_units_before_it(boot, written, caplog):
    path, data, states = written
    for size in range(len(data) + 1):
        path.write_bytes(data[:size])
        caplog.clear()
        machine = boot(server_threads=1, databases=1)
        assert machine.data() == states[max(end for end in states if end <= size)]
        assert ("Cut the torn tail" in caplog.text) == (path.stat().st_size < size)


def test_any_changed_byte_before_the_last_write_stops_the_start(boot, written):
    path, data, _ = written
    for offset in range(data.rindex(b"#CRC")):
        damaged = data[:offset] + bytes([data[offset] ^ 8]) + data[offset + 1 :]
        path.write_bytes(damaged)
        with pytest.raises(LoadError, match=rf"{path.name}.* offset \d+"):
            boot(server_threads=1, databases=1)
        assert path.read_bytes() == damaged


def test_a_half_unit_is_cut_from_the_file_and_later_writes_are_kept(boot):
    machine = boot()
    machine.run("SET kept 1")
    path = machine.increment()
    size = path.stat().st_size
    append(path, record("MULTI") + record("SET half 1"))
    machine = boot()
    assert path.stat().st_size == size
    machine.run("SET new 1", "SET newer 1")
    assert sorted(boot().run("KEYS *")) == [b"kept", b"new", b"newer"]


def test_zeros_at_the_end_are_a_torn_tail(boot, written):
    path, data, states = written
    append(path, b"*3\r\n$3\r\nSE" + bytes(300_000))
    assert boot().data() == states[len(data)]
    assert path.read_bytes() == data


def test_a_torn_tail_stops_the_start_when_that_is_asked_for(boot, written):
    path, data, _ = written
    path.write_bytes(data[:-3])
    with pytest.raises(LoadError, match="keydbpy-check --fix"):
        boot(aof_load_truncated="no")
    assert path.read_bytes() == data[:-3]


def test_a_length_that_runs_over_later_records_is_damage_and_not_a_tear(boot):
    path = boot().increment()
    path.write_bytes(record("SET a 1") + b"*2\r\n$3\r\nDEL\r\n$9999\r\na\r\n" + record("SET b 2"))
    with pytest.raises(LoadError, match="damaged at offset 27"):
        boot()


@pytest.mark.parametrize("line", ["NOSUCH k", "SET k", "SELECT 99", "SET k v NEW", "EXEC", "SAVE"])
def test_a_record_that_cannot_be_applied_stops_the_start(boot, line):
    boot().increment().write_bytes(record("SET a 1") + record(line) + record("SET b 1"))
    with pytest.raises(LoadError, match="offset 27"):
        boot()


@pytest.mark.parametrize("fault", [MemoryError, ZeroDivisionError])
def test_a_record_is_not_skipped_because_this_server_failed(boot, fault):
    boot().run("SET a 1")
    machine = boot(load=False)

    def fail(call, key):
        raise fault

    machine.engine.hooks.key_used.listen(fail)
    with pytest.raises(LoadError, match=r"cannot be applied: .(OOM|ERR internal)"):
        machine.persistence.load()


def test_records_and_checksums_may_span_the_reader_s_chunks(boot):
    machine = boot()
    for size in (200_000, 100_000, 900_000, 5):
        machine.run([b"SET", b"k%d" % size, b"\r\n*1\r\n\0" * (size // 7) + b"!"])
    expected = machine.data()
    boot().run("SET more 1", "DEL more")
    assert boot().data() == expected


def test_an_aof_may_be_edited_once_its_checksums_are_removed(boot, written):
    path, data, _ = written
    lines = [line for line in data.splitlines(keepends=True) if not line.startswith(b"#CRC")]
    path.write_bytes(b"".join(lines).replace(record("SET a 1"), b""))
    boot().run("INCR a")
    assert boot().run("GET a") == b"2"


def test_a_tear_with_a_later_file_after_it_is_damage(boot, written):
    path, data, _ = written
    path.write_bytes(data[:-3])
    (path.parent / "next.aof").write_bytes(record("SET d 4"))
    append(path.parent / "appendonly.aof.manifest", b"file next.aof seq 9 type i\n")
    with pytest.raises(LoadError, match="more files follow"):
        boot()


@pytest.mark.parametrize("lost", ["*.manifest", "*.base.rdb", "*.incr.aof"])
def test_a_missing_file_stops_the_start_and_the_others_stay(boot, written, lost):
    folder = written[0].parent
    (missing,) = folder.glob(lost)
    missing.unlink()
    with pytest.raises(LoadError, match=missing.name):
        boot()
    assert len(list(folder.iterdir())) == 2


def test_a_base_that_has_lost_its_contents_stops_the_start(boot):
    (base,) = boot().increment().parent.glob("*.rdb")
    base.write_bytes(b"")
    with pytest.raises(LoadError, match="does not start as an RDB"):
        boot()


def test_a_single_file_aof_with_a_preamble_is_loaded_and_left_as_it_was(boot, tmp_path):
    source = boot("source")
    source.run("SET a 1")
    old = source.rdb() + record("SELECT 0") + record("INCR a") + b"*2\r\n$4\r\nIN"
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "appendonly.aof").write_bytes(old)
    boot().run("INCR a")
    assert boot().run("GET a") == b"3"
    assert (tmp_path / "data" / "appendonly.aof").read_bytes() == old
