"""What is not on time, and why."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keydbpy.cli import wording
from keydbpy.cli.dashboard.backend import Ref
from keydbpy.cli.dashboard.problems import sentence
from keydbpy.cli.dashboard.rendering import CAUSES, counted, named
from keydbpy.cli.dashboard.visits import address
from keydbpy.cli.output import visible
from keydbpy.cli.remote import Fields
from keydbpy.cli.times import spell_distance, spell_duration, spell_microseconds

# A run that starts this much after its time is late.
LATE_MS = 1000
# Runners need a moment between tasks, so a queue is given longer.
_UNTAKEN_MS = 5000
_RECENT_LATENESS_MS = 60_000
_ERROR_WIDTH = 200
_HOLDS = {
    "disabled": "cron-enabled is off. CONFIG SET cron-enabled yes starts the jobs again.",
    "loading": "The server is loading its data.",
    "paused": "Writes are paused, by CLIENT PAUSE, a failover or a disk fault.",
    "clusterdown": "The cluster is down.",
}


class Trouble(NamedTuple):
    kind: str
    subject: str
    why: str
    link: str = ""
    aside: str = ""
    ref: Ref | None = None
    # How many jobs or queues the line stands for.
    size: int = 1


def of_server(figures: Fields) -> Iterator[Trouble]:
    for node, own in figures.get("primaries", {"": figures}).items():
        where = f" on {visible(node)}" if node else ""
        if own["cron_status"] in _HOLDS:
            yield Trouble("stopped", f"No job runs{where}", _HOLDS[own["cron_status"]])
        if slots := own.get("cron_slots_held"):
            why = (
                "Their jobs wait for a move to end. If it has stopped, run redis-cli --cluster fix."
            )
            since = f"for {spell_duration(own['cron_slot_hold_seconds'] * 1000, parts=2)}"
            subject = counted(slots, "hash slot") + where
            yield Trouble("held", subject, why, address("/jobs", state="held"), since)
    if figures.get("master_link_status") == "down":
        yield Trouble("stopped", "Replication", "The primary is out of reach, so all here is old.")
    if "err" in (figures.get("aof_last_write_status"), figures.get("rdb_last_bgsave_status")):
        yield Trouble("failing", "The disk", "The last write failed. The server's log says why.")
    if held := figures["cron_jobs_held"]:
        why = "The clock has gone back. JOB REWIND puts them on schedule again."
        yield Trouble("held", counted(held, "job"), why, address("/jobs", state="held"), size=held)


def of_gap(node: str, cause: str) -> Trouble:
    return Trouble("stopped", f"Primary {visible(node)}", sentence(cause), aside="left out here")


def why_waiting(queue: Fields, now: int) -> str:
    """Nothing, if the queue keeps up."""
    if queue["oldest-waiting"] is None or now - queue["oldest-waiting"] < _UNTAKEN_MS:
        return ""
    if queue["running"]:
        return "Its runners are all busy."
    if queue["takers"]:
        return "Its runners may not take these runs. Check their user's rights."
    return "No runner takes from it."


def of_queues(queues: Sequence[Fields], now: int) -> Iterator[Trouble]:
    stuck = [queue for queue in queues if why_waiting(queue, now)]
    for queue in sorted(stuck, key=lambda queue: queue["oldest-waiting"]):
        why = f"{why_waiting(queue, now)} {counted(queue['waiting'], 'run')} waiting."
        since = f"the oldest came {spell_distance(queue['oldest-waiting'], now)}"
        subject = f"Queue {named(queue['queue'])}"
        yield Trouble("waiting", subject, why, "/queues", since)


def of_failing(job: Fields, now: int) -> Trouble:
    if job["last-status"] == b"untaken":
        why = f"No runner has taken its run from the queue {visible(job['queue'])}."
        return _of_job("waiting", job["ref"], why)
    streak, success = job["failures-in-a-row"], job["last-success"]
    facts = [f"{streak:,} in a row"] if streak > 1 else []
    facts.append(f"last ok {spell_distance(min(success, now), now)}" if success else "never ok")
    return _of_job("failing", job["ref"], _error_of(job), ", ".join(facts))


def has_given_up(job: Fields) -> bool:
    """Whether PAUSE-AFTER has paused it."""
    return job["state"] == b"paused" and 0 < (job["pause-after"] or 0) <= job["failures-in-a-row"]


def of_given_up(job: Fields) -> Trouble:
    aside = f"paused after {counted(job['failures-in-a-row'], 'failure')}"
    return _of_job("stopped", job["ref"], _error_of(job), aside)


def of_overdue(ref: Ref, due: int, now: int) -> Trouble:
    why = "Its run has not started. The workers are behind."
    return _of_job("late", ref, why, f"due {spell_distance(due, now)}")


def of_missed(ref: Ref, row: Fields, when: int, now: int) -> Trouble:
    why = f"{counted(row['slots'], 'slot')} did not run: {CAUSES[row['cause']]}."
    return _of_job("missed", ref, why, spell_distance(min(when, now), now))


def recent_lateness(steps: Sequence[Fields], now: int) -> int:
    """The worst of the last minute, in microseconds."""
    recent = [step for step in steps if step["start"] >= now - _RECENT_LATENESS_MS]
    return max([step["lateness-max-us"] for step in recent], default=0)


def of_lateness(microseconds: int, slowest: dict[Ref, int]) -> Trouble:
    why = f"Up to {spell_microseconds(microseconds)} after their time."
    link = ""
    for ref, took in slowest.items():
        if took >= LATE_MS * 1000:
            why += f" The slowest job, {named(ref.name)}, has taken "
            why, link = f"{why}{spell_microseconds(took)}.", address("/job", ref)
    return Trouble("late", "Runs start late", why, link, "in the last minute")


def of_more(kind: str, count: int, noun: str, link: str) -> Trouble:
    return Trouble(kind, counted(count, noun), "", link, size=count)


def of_dead_letters(count: int) -> Trouble:
    why = "One-shots that failed for good. Revive or discard them."
    return Trouble("dead", counted(count, "dead letter"), why, "/dead", size=count)


def _of_job(kind: str, ref: Ref, why: str, aside: str = "") -> Trouble:
    return Trouble(kind, named(ref.name), why, address("/job", ref), aside, ref)


def _error_of(job: Fields) -> str:
    return wording.error(job["last-error"] or b"", _ERROR_WIDTH)
