from collections import deque

import pytest

from keydbpy.memory import release, sweep

MB = 2**20


def test_a_sweep_spares_live_objects_and_returns_what_it_borrowed(monkeypatch):
    values = [bytes([number + 1]) * 600_000 for number in range(60)]
    del values[::2]
    borrowed, returned, tasks = [], [], deque()
    allocate, free = sweep._allocate, sweep._free
    monkeypatch.setattr(sweep, "_allocate", lambda n: borrowed.append(allocate(n)) or borrowed[-1])
    monkeypatch.setattr(sweep, "_free", lambda block: returned.append(block) or free(block))
    sweep.sweep(tasks.append, 40 * MB)
    while tasks:
        tasks.popleft()()
    assert len(borrowed) == 80
    assert sorted(returned) == sorted(borrowed)
    assert values == [bytes([number + 1]) * 600_000 for number in range(1, 60, 2)]


def test_a_sweep_ends_when_nothing_can_be_allocated(monkeypatch):
    monkeypatch.setattr(sweep, "_allocate", lambda size: None)
    tasks = deque()
    sweep.sweep(tasks.append, 40 * MB)
    for _ in range(2):
        tasks.popleft()()
    assert not tasks


@pytest.mark.parametrize(
    ("megabytes", "swept"),
    [
        ([100] + [10] * 20, [90]),
        ([100] + [40] * 4 + [0] * 4, [60, 40]),
        ([100] + [60] * 20, []),
        ([10] + [0] * 20, []),
        ([100, 0, 0] * 10, []),
    ],
)
def test_heaps_are_swept_once_when_half_of_the_data_has_stayed_away(monkeypatch, megabytes, swept):
    seen, sizes = [], iter(megabytes)
    monkeypatch.setattr(release, "sweep", lambda post, freed: seen.append(freed // MB))
    releasing = release.Release([lambda task: None], lambda: next(sizes) * MB, lambda: 0)
    for _ in megabytes:
        releasing.tick()
    assert seen == swept
