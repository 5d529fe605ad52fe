from collections import Counter

import pytest

from shards.waiting import Parking
from tests.simulation.crowd import Crowd
from tests.simulation.history import History

SEEDS = 24
BATCH = 6


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, SEEDS, BATCH))
def test_all_work_ends_and_the_results_have_a_serial_order(first):
    seen = sum((Crowd(seed).run().seen for seed in range(first, first + BATCH)), Counter())
    assert seen.keys() >= {"kills", "refused", "popped", "runs"}


@pytest.mark.slow
def test_it_finds_a_wake_up_that_a_turn_inside_a_script_uses_up(monkeypatch):
    open_line = Parking._open

    def open_unless_inside_script(self, lock):
        if not self._loop.is_inside_script:
            open_line(self, lock)

    monkeypatch.setattr(Parking, "_open", open_unless_inside_script)
    with pytest.raises(AssertionError, match=r"never ends|have stopped"):
        for seed in range(SEEDS):
            Crowd(seed).run()


def test_it_finds_a_reader_that_saw_half_of_a_unit():
    history = History()
    history.note("writer", 1, 4, pushes=[("a", 1), ("b", 1)])
    history.note("reader", 2, 3, reads=[("a", 1), ("b", 0)])
    with pytest.raises(AssertionError, match="no serial order"):
        history.check({"a": ["writer"], "b": ["writer"]})
