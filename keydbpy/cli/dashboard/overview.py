"""The first screen: is everything on time, and if not, why?"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import redis

from keydbpy.cli.dashboard import charts, troubles
from keydbpy.cli.dashboard.backend import MOST_QUEUES, Backend, Ref
from keydbpy.cli.dashboard.troubles import Trouble
from keydbpy.cli.dashboard.visits import Page, Visit, address
from keydbpy.cli.nodes import OutageError
from keydbpy.cli.remote import Fields

T = TypeVar("T")

_SPANS = {"minutes": "10 minutes", "hour": "Hour", "day": "Day"}
_OF_EACH_KIND = 5
_UPCOMING = 6
_RECENT_MISS_MS = 600_000
_MOST_RANKED = 100


def show(visit: Visit) -> Page:
    span = visit.query.choice("span", _SPANS) or "minutes"
    return Page("overview.html", _Survey(visit.backend).values(span))


class _Survey:
    """Reads what the user may, and notes what that leaves out."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lacking: set[str] = {"JOB DATABASES"} if backend.databases is None else set()
        self._figures: Fields = self._if_allowed("INFO", backend.figures, {})
        self._queues: list[Fields] = self._if_allowed("JOB QUEUES", backend.queues, [])
        self._now = backend.now
        self._soonest = self._top("SOONEST", _UPCOMING)
        self._minutes = self._trend("minutes")
        self._totals = {
            field: sum(counts[field] for counts in backend.databases or ())
            for field in ("jobs", "failing", "paused", "dead")
        } | {field: sum(queue[field] for queue in self._queues) for field in ("waiting", "running")}

    def values(self, span: str) -> dict[str, Any]:
        found = list(self._troubles())
        found[:0] = [troubles.of_gap(*gap) for gap in self._backend.gaps.items()]
        steps = self._minutes if span == "minutes" else self._trend(span)
        figures, (drawn, reach) = self._figures, charts.of_trend(span, steps, self._now)
        return {
            "now": self._now,
            "troubles": found,
            "in_trouble": sum(trouble.size for trouble in found),
            "totals": self._totals,
            "lateness": troubles.recent_lateness(self._minutes, self._now),
            "span": span,
            "spans": _SPANS,
            "charts": drawn,
            "reach": reach,
            "upcoming": self._readable(self._soonest),
            "figures": figures,
            "workers": [figures[f"worker{n}"] for n in range(figures.get("server_threads", 0))],
            "lacking": sorted(self._lacking),
            "has_more_queues": len(self._queues) == MOST_QUEUES,
        }

    def _troubles(self) -> Iterator[Trouble]:
        now, figures = self._now, self._figures
        if figures:
            yield from troubles.of_server(figures)
        failing = self._readable(self._top("FAILING", _OF_EACH_KIND))
        failing = [job for job in failing if job["state"] == b"failing"]
        yield from (troubles.of_failing(job, now) for job in failing)
        if (more := self._totals["failing"] - len(failing)) > 0:
            noun = "more job" if failing else "job"
            yield troubles.of_more("failing", more, noun, address("/jobs", state="failing"))
        yield from self._given_up()
        # A replica's copies of the jobs wait for their primary, and no runner comes to it.
        if figures.get("cron_status", "running") == "running":
            yield from self._waiting()
            for ref, due in self._soonest.items():
                if due < now - troubles.LATE_MS:
                    yield troubles.of_overdue(ref, due, now)
        lateness = troubles.recent_lateness(self._minutes, now)
        if lateness > troubles.LATE_MS * 1000:
            yield troubles.of_lateness(lateness, self._top("SLOWEST", 1))
        yield from self._missed(apart_from={job["ref"] for job in failing})
        if self._totals["dead"]:
            yield troubles.of_dead_letters(self._totals["dead"])

    def _given_up(self) -> Iterator[Trouble]:
        stopped = list(self._top("STOPPED", _MOST_RANKED))
        yield from map(troubles.of_given_up, self._readable(stopped[:_OF_EACH_KIND]))
        if (more := len(stopped) - _OF_EACH_KIND) > 0:
            yield troubles.of_more("stopped", more, "more job", address("/jobs", state="paused"))

    def _waiting(self) -> Iterator[Trouble]:
        stuck = list(troubles.of_queues(self._queues, self._now))
        yield from stuck[:_OF_EACH_KIND]
        if (more := len(stuck) - _OF_EACH_KIND) > 0:
            yield troubles.of_more("waiting", more, "more queue", "/queues")

    def _missed(self, apart_from: set[Ref]) -> Iterator[Trouble]:
        recent = {
            ref: when
            for ref, when in self._top("MISSED", 2 * _OF_EACH_KIND).items()
            if when > self._now - _RECENT_MISS_MS and ref not in apart_from
        }
        jobs = self._readable(sorted(list(recent)[:_OF_EACH_KIND]))
        for ref, rows in self._backend.latest_runs(jobs, 1, "STATUS", "missed").items():
            yield from (troubles.of_missed(ref, row, recent[ref], self._now) for row in rows)

    def _readable(self, refs: Iterable[Ref]) -> list[Fields]:
        try:
            jobs = self._backend.jobs(list(refs))
        except OutageError:
            # A cluster that is down serves no job, but the rest of the page says why.
            if self._backend.gaps or self._figures.get("cron_status") == "clusterdown":
                return []
            raise
        if any("state" not in job for job in jobs):
            self._lacking.add("JOB INFO of some jobs")
        return [job for job in jobs if "state" in job]

    def _top(self, ranking: str, count: int) -> dict[Ref, int]:
        return self._if_allowed("JOB TOP", lambda: self._backend.top(ranking, count), {})

    def _trend(self, span: str) -> list[Fields]:
        return self._if_allowed("JOB TREND", lambda: self._backend.trend(span), [])

    def _if_allowed(self, right: str, read: Callable[[], T], nothing: T) -> T:
        try:
            return read()
        except redis.exceptions.NoPermissionError as error:
            if "cluster|shards" in str(error):
                raise
            self._lacking.add(right)
            return nothing
