import threading
from queue import SimpleQueue

import pytest
import trio

from shards.alarm import OFF, Alarm, Reminder
from shards.clock import ManualClock

NOW = 1_800_000_000_000


@pytest.fixture
def running():
    """An alarm with its thread, its clock, and a way to await the next batch."""
    clock = ManualClock(NOW)
    alarm, batches = Alarm(clock, 2), SimpleQueue()
    thread = threading.Thread(target=alarm.run, args=(lambda *batch: batches.put(batch),))
    thread.start()
    yield alarm, clock, lambda: trio.to_thread.run_sync(lambda: batches.get(timeout=60))
    alarm.stop()
    thread.join()


async def test_each_worker_gets_its_due_reminders_in_one_batch(running):
    alarm, clock, next_batch = running
    first, second, other, cancelled = Reminder(0), Reminder(0), Reminder(1), Reminder(1)
    for delay, reminder in enumerate([first, second, other, cancelled], 1):
        alarm.set(reminder, NOW + delay)
    alarm.set(cancelled, OFF)
    assert alarm.armed() == 3
    clock.advance(10)
    assert [await next_batch(), await next_batch()] == [(0, [first, second]), (1, [other])]


async def test_a_step_of_the_wall_clock_is_noticed_by_the_sleeping_thread(running):
    alarm, clock, next_batch = running
    tomorrow, at_once = Reminder(0), Reminder(1)
    alarm.set(tomorrow, NOW + 86_400_000)
    alarm.set(at_once, NOW)
    assert await next_batch() == (1, [at_once])
    clock.step(86_400_000)
    assert await next_batch() == (0, [tomorrow])


async def test_held_reminders_can_be_cancelled_and_the_rest_come_on_release(running):
    alarm, _, next_batch = running
    kept, cancelled = Reminder(0), Reminder(0)
    alarm.hold(True)
    alarm.set(kept, NOW)
    alarm.set(cancelled, NOW)
    assert alarm.take_due() == []
    alarm.set(cancelled, OFF)
    alarm.hold(False)
    assert await next_batch() == (0, [kept])


def test_discarded_reminders_leave_the_wheel_one_batch_in_each_turn():
    alarm = Alarm(ManualClock(NOW), 1)
    reminders = [Reminder(0) for _ in range(4)]
    for reminder in reminders:
        alarm.set(reminder, NOW + 5000)
    alarm.discard(iter([reminders[:3], reminders[3:]]))
    assert [(alarm.take_due(), alarm.armed()) for _ in range(2)] == [([], 1), ([], 0)]


def test_a_worker_stands_in_for_the_thread_only_once_a_reminder_is_overdue():
    clock, batches = ManualClock(NOW), []
    alarm, first, second = Alarm(clock, 2), Reminder(1), Reminder(0)

    def after(milliseconds):
        clock.advance(milliseconds)
        alarm.stand_in(lambda *batch: batches.append(batch))
        return batches

    alarm.set(first, NOW + 10)
    alarm.set(second, NOW + 20)
    assert after(10) == []
    assert after(1) == [(1, [first])]
    alarm.hold(True)
    assert after(10) == [(1, [first])]
    alarm.hold(False)
    assert after(0) == [(1, [first]), (0, [second])]
    assert alarm.take_due() == []
