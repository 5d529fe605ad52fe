import random

import pytest

from shards.wheel import LAP, MOVES_PER_TURN, Timer, Wheel

NOW = 1_800_000_000_000


@pytest.mark.parametrize("seed", range(6))
def test_the_wheel_agrees_with_a_plain_dict_while_time_runs_and_steps(seed):
    chance = random.Random(seed)
    now, wheel, armed = NOW, Wheel(NOW), {}
    timers = [Timer() for _ in range(60)]
    for _ in range(1500):
        timer = chance.choice(timers)
        span = chance.choice([3, 50, LAP, 3 * LAP, 100 * LAP])
        action = chance.random()
        if action < 0.55:
            armed[timer] = now + chance.randint(-span // 8, span)
            wheel.add(timer, armed[timer])
        elif action < 0.65:
            armed.pop(timer, None)
            wheel.cancel(timer)
        else:
            now += chance.randint(-span // 4, span) if action > 0.95 else chance.randint(0, 400)
            due = wheel.take_due(now)
            assert set(due) == {timer for timer, when in armed.items() if when <= now}
            times = [armed.pop(timer) for timer in due]
            assert times == sorted(times)
            assert now < wheel.next_turn(now + 250) <= min([now + 250, *armed.values()])
            soonest = wheel.soonest(5, lambda timer: True, 1000) if action > 0.99 else None
            assert soonest is None or [t.when for t in soonest] == sorted(armed.values())[:5]
        assert wheel.count == len(armed)


def test_a_far_timer_is_left_alone_until_its_lap_is_next():
    wheel, timer = Wheel(NOW), Timer()
    wheel.add(timer, NOW + 20 * LAP)
    homes = {timer.place}
    for now in range(NOW, NOW + 20 * LAP, 250):
        assert wheel.take_due(now) == []
        homes.add(timer.place)
    assert len(homes) == 2
    assert wheel.take_due(NOW + 20 * LAP) == [timer]


def test_an_idle_wheel_lets_its_owner_sleep():
    wheel = Wheel(NOW)
    wheel.add(Timer(), NOW + 86_400_000)
    wheel.take_due(NOW)
    assert wheel.next_turn(NOW + 250) == NOW + 250


def test_a_crowded_lap_moves_to_the_ring_a_part_at_a_time():
    start = NOW // LAP * LAP
    wheel = Wheel(start - 1)
    timers = [Timer() for _ in range(3 * MOVES_PER_TURN)]
    for timer in timers:
        wheel.add(timer, start + LAP + 7)
    far = timers[0].place
    wheel.take_due(start)
    assert sum(timer.place == far for timer in timers) == 2 * MOVES_PER_TURN
    assert wheel.next_turn(start + 250) == start + 1
    wheel.take_due(start + LAP - 1)
    assert len(wheel.take_due(start + LAP + 7)) == len(timers)
