"""Real work through RQ."""

import os
import signal
import time
from contextlib import suppress
from datetime import timedelta

from rq import Queue, Retry, Worker
from scenario import (
    URL,
    announce,
    connection,
    eventually,
    hang_once,
    run,
    wait_until_hanging,
    worker,
)

queue = Queue(connection=connection)


def start_worker():
    return worker("-m", "rq.cli", "worker", "--with-scheduler", "--url", URL)


def result_of(job):
    eventually(lambda: job.get_status() == "finished", f"{job.func_name} to finish")
    return job.return_value()


def jobs_give_their_results():
    jobs = [queue.enqueue("operator.mul", number, number) for number in range(20)]
    assert [result_of(job) for job in jobs] == [number**2 for number in range(20)]
    assert queue.finished_job_registry.count == 20
    assert Worker.count(connection) == 2


def a_reader_can_block_on_a_result():
    assert queue.enqueue("operator.add", 1, 2).latest_result(timeout=60).return_value == 3


def a_delayed_job_waits():
    sent = time.time()
    # RQ keeps due times in whole seconds.
    assert result_of(queue.enqueue_in(timedelta(seconds=3), "time.time")) >= sent + 2


def a_failing_job_is_retried():
    assert result_of(queue.enqueue("scenario.fail_twice", retry=Retry(max=2, interval=1))) == 3


def a_failure_is_kept():
    job = queue.enqueue("operator.truediv", 1, 0)
    eventually(lambda: job in queue.failed_job_registry, "the job to fail")
    assert "ZeroDivisionError" in job.latest_result().exc_string


def a_job_waits_for_the_one_it_depends_on():
    first = queue.enqueue_in(timedelta(seconds=1), "time.time")
    assert result_of(queue.enqueue("time.time", depends_on=first)) > result_of(first)


def hang_in_work_horse():
    """RQ runs a job in a process group of its own, which must be killed with its worker."""
    connection.set("work-horse", os.getpid())
    return hang_once()


def the_job_of_a_killed_worker_runs_again():
    job = queue.enqueue("rq_work.hang_in_work_horse", retry=Retry(max=1))
    with start_worker():
        wait_until_hanging()
    with suppress(ProcessLookupError):
        os.kill(int(connection.get("work-horse")), signal.SIGKILL)
    assert job.get_status() == "started"
    # Workers do this themselves, but only once the heartbeat is over a minute old.
    queue.started_job_registry.cleanup(time.time() + 3600)
    with start_worker():
        assert result_of(job) == 2


if __name__ == "__main__":
    announce("rq")
    with start_worker(), start_worker():
        eventually(lambda: Worker.count(connection) == 2, "the workers to start")
        run(
            jobs_give_their_results,
            a_reader_can_block_on_a_result,
            a_delayed_job_waits,
            a_failing_job_is_retried,
            a_failure_is_kept,
            a_job_waits_for_the_one_it_depends_on,
        )
    run(the_job_of_a_killed_worker_runs_again)
