"""RATE entries of celery-beat, each every second, spread evenly over the second."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from celery import Celery, signals
from celery.beat import Scheduler
from handlers import note_slot

app = Celery(broker=os.environ["REDIS_URL"])
app.task(name="note", ignore_result=True)(note_slot)


@signals.worker_ready.connect
def say_ready(**_):
    Path("ready").touch()


class Beat(Scheduler):
    """Beat has no grid: an entry is due a period after it last ran. Its drift is not counted."""

    def setup_schedule(self):
        rate, now = int(os.environ["RATE"]), datetime.now(UTC)
        for number in range(rate):
            last = now + timedelta(seconds=number / rate)
            self.add(name=f"job:{number}", task="note", schedule=1.0, last_run_at=last)

    def apply_entry(self, entry, producer=None):
        entry.args = [entry.last_run_at.timestamp() * 1000 + 1000]
        super().apply_entry(entry, producer)
