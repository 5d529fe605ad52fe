"""Sends the Celery task CELERY_TASK, and waits for its outcome. See docs/task-queues.md."""

import os

from celery import Celery

app = Celery(broker=os.environ["CELERY_BROKER_URL"], backend=os.environ["CELERY_RESULT_BACKEND"])


def send(run):
    call = run.json() if run.payload else {}
    result = app.send_task(
        os.environ["CELERY_TASK"],
        args=call.get("args"),
        kwargs=call.get("kwargs"),
        queue=os.environ.get("CELERY_QUEUE"),
        task_id=f"{run.id}-{run.attempt}",
    )
    try:
        return result.get()
    except SystemExit:
        # The runner is stopping this run. A task that has not started yet now never will.
        result.revoke()
        raise
