import threading

import pytest

from shards.locks import Holder, Locks
from tests.support.servers import wait_for


def test_the_script_lock_goes_to_its_waiters_in_order():
    locks = Locks(2)
    woken = []
    holders = [Holder(locks, lambda number=number: woken.append(number)) for number in range(3)]
    assert [holder.try_script_lock() for holder in holders] == [True, False, False]
    holders[0].release()
    assert not holders[0].try_script_lock()
    for next_in_line in (1, 2, 0):
        assert woken.pop() == next_in_line
        assert holders[next_in_line].try_script_lock()
        holders[next_in_line].release()
    assert woken == []


def test_a_script_holds_only_the_shards_that_it_has_touched():
    locks = Locks(64)
    script, other = Holder(locks), Holder(locks)
    assert script.try_script_lock()
    script.take_shard(63)
    assert not other.try_shard(63)
    assert other.try_shard(0)
    other.release()
    script.release()
    assert other.try_shard(63)


def test_a_second_shard_cannot_be_taken_without_the_script_lock():
    holder = Holder(Locks(2))
    assert holder.try_shard(0)
    with pytest.raises(RuntimeError):
        holder.take_shard(1)


def test_a_waiter_that_gives_up_leaves_the_queue():
    locks = Locks(1)
    owner, impatient, later = Holder(locks), Holder(locks), Holder(locks)
    assert owner.try_script_lock()
    assert not impatient.wait_for_script_lock(0.001)
    owner.release()
    assert later.try_script_lock()


def test_threads_that_take_shards_in_any_order_exclude_each_other_and_finish():
    locks = Locks(2)
    counts = [0, 0]

    def work(order):
        holder = Holder(locks)
        for _ in range(2000):
            if len(order) > 1 or not holder.try_shard(order[0]):
                holder.wait_for_script_lock()
            for index in order:
                holder.take_shard(index)
                counts[index] += 1
            holder.release()

    orders = ([0, 1], [1, 0], [0], [1])
    threads = [threading.Thread(target=work, args=(order,), daemon=True) for order in orders]
    for thread in threads:
        thread.start()
    wait_for(lambda: not any(thread.is_alive() for thread in threads))
    assert counts == [6000, 6000]
