"""Has an RQ worker call RQ_FUNCTION, and waits for the outcome. See docs/task-queues.md."""

import os

from redis import Redis
from rq import Queue

connection = Redis.from_url(os.environ["RQ_REDIS_URL"])
queue = Queue(os.environ.get("RQ_QUEUE", "default"), connection=connection)


def send(run):
    call = run.json() if run.payload else {}
    job = queue.enqueue_call(
        os.environ["RQ_FUNCTION"],
        args=call.get("args"),
        kwargs=call.get("kwargs"),
        job_id=f"{run.id}-{run.attempt}",
    )
    try:
        while (result := job.latest_result(timeout=1)) is None:
            if job.get_status() in ("canceled", "stopped"):
                raise RuntimeError(f"the RQ job was {job.get_status().value}")
    except SystemExit:
        # The runner is stopping this run. A job that has not started yet now never will.
        queue.remove(job)
        raise
    if result.type is not result.Type.SUCCESSFUL:
        raise RuntimeError((result.exc_string or result.type.name).strip().splitlines()[-1])
    return result.return_value
