import pytest

from tests.soak.soak import Soak, level
from tests.support.servers import wait_for


@pytest.mark.slow
def test_a_short_soak_does_each_kind_of_work_and_leaves_no_client_behind(tmp_path):
    soak = Soak(tmp_path, 1, [])
    try:
        soak.server.start()
        soak.run(1.0)
        wait_for(lambda: all(soak.work_done().values()), "every kind of work")
        wait_for(lambda: len(soak.r.client_list()) == 1, "the clients to go")
    finally:
        soak.server.kill()
    assert "Traceback" not in soak.server.log()


def test_a_level_ignores_one_spike_but_not_a_rise():
    samples = [(0, 10), (1, 10), (2, 99), (3, 10), (4, 20), (5, 20)]
    assert [level(samples, at, 2) for at in (2.5, 5)] == [10, 20]
