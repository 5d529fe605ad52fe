import pytest

from keydbpy.slots import inquiry
from keydbpy.slots.safeguard import Safeguard
from tests.simulation.resharding import COMBINATIONS, run_seed
from tests.simulation.scenario import SeedFailed

# Each end with each fault, at different steps.
SAMPLE = range(9, COMBINATIONS, 57)


def test_no_run_is_lost_or_doubled_whatever_fails_during_a_move():
    counts = [run_seed(seed).counts for seed in SAMPLE]
    assert all(any(one[what] for one in counts) for what in ("interrupted", "fixes", "failovers"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "name", "flaw"),
    [
        (inquiry, "ends_of", lambda hold, view: set()),
        (Safeguard, "_ends", lambda self, wait, offsets: wait.tell("") or True),
    ],
    ids=["a hold that ends when the slot closes", "a move that waits for no replica"],
)
def test_it_catches(monkeypatch, owner, name, flaw):
    monkeypatch.setattr(owner, name, flaw)
    with pytest.raises(SeedFailed):
        for seed in range(262, 400):
            run_seed(seed)
