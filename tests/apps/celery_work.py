"""Real work through Celery, with this server as its broker and its result backend."""

import time
from itertools import pairwise
from pathlib import Path

import scenario
from celery import Celery, chord
from scenario import URL, WAIT_SECONDS, announce, connection, eventually, run, worker

FEEDER = Path(__file__).resolve().parents[2] / "docs/examples/feed_celery.lua"

app = Celery("celery_work", broker=URL, backend=URL)
app.conf.task_acks_late = True
app.conf.broker_transport_options = {
    "visibility_timeout": 10,
    "unacked_restore_interval": 1,
    "unacked_restore_throttle": 1,
}


@app.task(name="divide")
def divide(a, b):
    return a / b


@app.task(name="total")
def total(numbers):
    return sum(numbers)


@app.task(name="clock")
def clock():
    return time.time()


@app.task(name="flaky", autoretry_for=(RuntimeError,), default_retry_delay=1)
def flaky():
    return scenario.fail_twice()


@app.task(name="hanging")
def hanging():
    return scenario.hang_once()


@app.task(name="report")
def report(due):
    connection.rpush("reports", due)
    return due


def start_worker():
    return worker("-m", "celery", "--app", "celery_work", "worker", "--concurrency", "2")


def tasks_give_their_results():
    results = [divide.delay(number, 2) for number in range(50)]
    assert [result.get(WAIT_SECONDS) for result in results] == [n / 2 for n in range(50)]


def a_delayed_task_waits():
    sent = time.time()
    assert clock.apply_async(countdown=2).get(WAIT_SECONDS) >= sent + 2


def a_failing_task_is_retried():
    assert flaky.delay().get(WAIT_SECONDS) == 3


def a_failure_is_kept():
    assert isinstance(divide.delay(1, 0).get(WAIT_SECONDS, propagate=False), ZeroDivisionError)


def a_chord_gathers_its_group():
    assert chord(divide.s(number, 1) for number in range(10))(total.s()).get(WAIT_SECONDS) == 45


def the_worker_answers_a_broadcast():
    assert len(app.control.ping(timeout=WAIT_SECONDS, limit=1)) == 1


def a_cron_job_feeds_the_queue():
    connection.execute_command(
        "KEYDB.CRON", "feeder", "REPEAT", 500, FEEDER.read_text(), 1, "celery", "report"
    )
    eventually(lambda: connection.llen("reports") >= 4, "four scheduled tasks")
    connection.delete("feeder")
    slots = sorted(int(due) for due in connection.lrange("reports", 0, -1))
    assert all(b > a and (b - a) % 500 == 0 for a, b in pairwise(slots)), slots
    assert app.AsyncResult(f"feeder:{slots[0]}").get(WAIT_SECONDS) == slots[0]


def the_task_of_a_killed_worker_runs_again():
    result = hanging.delay()
    with start_worker():
        scenario.wait_until_hanging()
    assert not result.ready()
    with start_worker():
        assert result.get(WAIT_SECONDS) == 2


if __name__ == "__main__":
    announce("celery")
    with start_worker():
        run(
            tasks_give_their_results,
            a_delayed_task_waits,
            a_failing_task_is_retried,
            a_failure_is_kept,
            a_chord_gathers_its_group,
            the_worker_answers_a_broadcast,
            a_cron_job_feeds_the_queue,
        )
    run(the_task_of_a_killed_worker_runs_again)
