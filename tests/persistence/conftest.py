import pytest

from tests.persistence.machine import Machine


@pytest.fixture
def boot(tmp_path):
    """Starts a machine on the test's directory, as after a kill of the one that was there."""
    machines = {}

    def start(name="data", **settings):
        if name in machines:
            machines.pop(name).die()
        load = settings.pop("load", True)
        machines[name] = Machine(tmp_path / name, **settings)
        if load:
            machines[name].persistence.load()
        return machines[name]

    yield start
    for machine in machines.values():
        machine.die()


@pytest.fixture
def load_rdb(tmp_path, boot):
    def load(data, **settings):
        (tmp_path / "rdb").mkdir(exist_ok=True)
        (tmp_path / "rdb" / "dump.rdb").write_bytes(data)
        return boot("rdb", **{"appendonly": "no", **settings})

    return load
