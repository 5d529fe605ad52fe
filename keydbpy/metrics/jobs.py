"""The series of single jobs and queues. `metrics-jobs` bounds how many of each there are."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from keydbpy.cron import slots
from keydbpy.cron.history import failures_in_a_row, last_success, latest_run
from keydbpy.cron.news import text_of
from keydbpy.cron.registry import FAILING, Hint
from keydbpy.cron.scheduler import Scheduler
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import MAX_TIME
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.engine import Engine
from keydbpy.metrics.collector import family
from keydbpy.protocol.replies import CommandError
from shards.locks import Holder

_OF_JOBS: Final = {
    "last_success_timestamp_seconds": "When its last success ended, or else when it was made.",
    "owed_since_timestamp_seconds": "Its first slot since then.",
    "next_run_timestamp_seconds": "When it runs next.",
    "last_duration_seconds": "How long its latest run took.",
    "failing": "1 while it shows as failing.",
    "paused": "1 while it is paused.",
    "failures_in_a_row": "Its failures since it last succeeded or was resumed.",
    "runs_total": "Its runs, failed or not.",
    "failures_total": "Its failed and refused runs.",
    "missed_slots_total": "Its slots that passed without a run.",
}
# A database's number and a name.
_Labels = tuple[str, str]
_Sample = tuple[_Labels, dict[str, float]]


class JobCollector(Collector):
    """For one thread at a time. It never waits: a job that is in use keeps its last sample."""

    def __init__(self, engine: Engine, scheduler: Scheduler) -> None:
        self._clock: Final = engine.clock
        self._databases: Final = range(engine.keyspace.databases)
        self._scheduler: Final = scheduler
        self._holder: Final = Holder(engine.locks, lambda lock: None)
        self._samples: dict[_Labels, dict[str, float]] = {}

    def collect(self) -> Iterator[Metric]:
        registry = self._scheduler.registry
        self._samples = dict(filter(None, map(self._sample, list(registry.measured))))
        for name, about in _OF_JOBS.items():
            values = {job: sample[name] for job, sample in self._samples.items() if name in sample}
            yield family(f"named_job_{name}", about, values, "db", "name")
        room = max(registry.most_measured - len(registry.measured), 0)
        yield family("named_job_room", "How many more jobs can have series.", {(): room})
        yield from self._queues(registry.most_measured)

    def _sample(self, hint: Hint) -> _Sample | None:
        table = hint.home.table
        if table is None:
            return None
        labels = (str(table.db), text_of(hint.name))
        if not self._holder.try_take(1 << table.stripe):
            return labels, self._samples.get(labels, {})
        try:
            job = None if hint.home.table is None else table.get(hint.name)
            return (labels, _figures(job)) if isinstance(job, Job) else None
        finally:
            self._holder.release()

    def _queues(self, most: int) -> Iterator[Metric]:
        now = self._clock.now_ms()
        summaries = self._scheduler.queues.summaries(self._databases, 0, most)
        queues = {(str(queue.db), text_of(queue.name)): queue for queue in summaries if queue.jobs}
        for name, about, figure in (
            ("waiting", "Runs that wait for a taker.", lambda queue: queue.waiting),
            ("running", "Runs that are leased.", lambda queue: queue.running),
            (
                "wait_seconds",
                "How long the next run has waited.",
                lambda queue: max(now - (queue.since or now), 0) / 1000,
            ),
        ):
            values = {labels: figure(queue) for labels, queue in queues.items()}
            yield family(f"queue_{name}", about, values, "db", "queue")


def _figures(job: Job) -> dict[str, float]:
    tally, hint = job.tally, job.timer
    figures: dict[str, float] = {
        "failing": isinstance(hint, Hint) and hint.state == FAILING,
        "paused": job.paused,
        "failures_in_a_row": failures_in_a_row(tally),
        "runs_total": tally.runs,
        "failures_total": tally.failures,
        "missed_slots_total": tally.missed,
    }
    if job.next_run != NO_DEADLINE:
        figures["next_run_timestamp_seconds"] = job.next_run / 1000
    if (run := latest_run(tally)) is not None:
        figures["last_duration_seconds"] = run.microseconds / 1e6
    since = last_success(tally) or job.created
    if since:
        figures["last_success_timestamp_seconds"] = since / 1000
        with suppress(CommandError):
            if not job.is_one_shot() and (owed := slots.first_after(job, since)) <= MAX_TIME:
                figures["owed_since_timestamp_seconds"] = owed / 1000
    return figures
