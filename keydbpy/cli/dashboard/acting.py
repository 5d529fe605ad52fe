"""Acts on jobs and dead letters, after asking where that cannot be undone."""

from collections.abc import Callable
from datetime import tzinfo
from typing import Any, NamedTuple

import redis

from keydbpy.cli import wording
from keydbpy.cli.dashboard import forms
from keydbpy.cli.dashboard.backend import Ref
from keydbpy.cli.dashboard.problems import cause_of, no_such_job
from keydbpy.cli.dashboard.rendering import counted, named
from keydbpy.cli.dashboard.visits import (
    Notice,
    Page,
    Redirect,
    Visit,
    address,
    own_path,
    ref_from,
)
from keydbpy.cli.output import visible
from keydbpy.cli.remote import Fields
from keydbpy.cli.times import parse_bound, parse_moment, parse_past_end, zone_or_utc

_REPLY_WIDTH = 300


class Action(NamedTuple):
    """`{}` stands for the job, or for how many there are."""

    request: tuple[str, ...]
    done: str
    question: str = ""
    consequence: str = ""
    button: str = ""
    noun: str = "job"
    # The page to go to, if the job's own is gone afterwards.
    listing: str = ""


ACTIONS = {
    "pause": Action(("PAUSE",), "Paused {}."),
    "resume": Action(("RESUME",), "Resumed {}."),
    "run": Action(("RUN",), "Ran {}."),
    "revive": Action(("REVIVE",), "Revived {}.", noun="dead letter"),
    "rerun": Action(
        ("RUN",), "Ran {}.", "Run {} again for this slot?",
        "Its work is done once more, whether or not the slot has succeeded before.", "Run again",
    ),
    "kill": Action(
        ("KILL",), "Killed the run of {}.", "Kill the run of {}?",
        "The run fails, and what it has done so far stays done.", "Kill",
    ),
    "cancel": Action(
        ("BACKFILL", "CANCEL"), "Cancelled the backfill of {}.", "Cancel the backfill of {}?",
        "The slots that are left will not run.", "Cancel the backfill",
    ),
    "remove": Action(
        (), "Removed {}.", "Remove {}?",
        "Definitions and open runs are deleted. This cannot be undone.", "Remove",
        listing="/jobs",
    ),
    "discard": Action(
        ("FORGET",), "Discarded {}.", "Discard {}?",
        "Definitions and histories are deleted. This cannot be undone.", "Discard",
        noun="dead letter", listing="/dead",
    ),
}  # fmt: skip


def act(name: str, visit: Visit) -> Page | Redirect:
    action, form = ACTIONS[name], visit.form
    tokens = dict.fromkeys(form.all("job"))
    refs = [visit.ref] if "name" in visit.query else list(map(ref_from, tokens))
    back = own_path(form["back"])
    if not refs:
        return Redirect(back, Notice(f"Select at least one {action.noun} first.", is_bad=True))
    due = visit.query.number("due") if name == "rerun" else None
    if action.question and "confirmed" not in form:
        question = action.question.format(_subject(refs, action))
        values = {"action": action, "question": question, "refs": refs, "back": back, "due": due}
        return Page("confirm.html", values)
    if action.listing and back.startswith("/job?"):
        back = action.listing
    if not action.request:
        return Redirect(back, _outcome(visit, action, _remove(visit, refs)))
    verb, *words = action.request
    replies = visit.backend.act(verb, refs, *words, *([] if due is None else ["DUE", str(due)]))
    return Redirect(back, _outcome(visit, action, replies))


def backfill_form(visit: Visit) -> Page:
    """The address may suggest a range, in Unix ms."""
    return _backfill_page(visit, {})


def backfill(visit: Visit) -> Page | Redirect:
    """Of a range, or of the one slot in `due`."""
    form, ref, backend = visit.form, visit.ref, visit.backend
    zone = _zone_of(backend.job(ref))
    readers: dict[str, Callable[[str, tzinfo], int]] = {
        "first": lambda text, zone: parse_bound(text, zone, is_end=False),
        "last": lambda text, zone: parse_past_end(text, zone, backend.now) if text else backend.now,
    }
    times, errors = [], {}
    for field, read in ({"due": parse_moment} if "due" in form else readers).items():
        try:
            times.append(str(time := read(form[field].strip(), zone)))
            if time < 0:
                errors[field] = "This time is before 1970."
            elif time > backend.now and field != "due":
                errors[field] = "This time is still to come."
        except ValueError as error:
            errors[field] = cause_of(error) if form[field].strip() else "This is needed."
    if errors:
        return _backfill_page(visit, errors)
    if "due" in form:
        replies = backend.act("RUN", [ref], "DUE", *times)
        return Redirect(address("/job", ref), _outcome(visit, ACTIONS["run"], replies))
    [(_, slots)] = backend.act("BACKFILL", [ref], *times)
    if isinstance(slots, Exception) or not slots:
        cause = cause_of(slots) if slots else "The job has no slot in this range."
        return _backfill_page(visit, {"first": cause})
    return Redirect(address("/job", ref), Notice(f"Backfilling {counted(slots, 'slot')}."))


def _backfill_page(visit: Visit, errors: dict[str, str]) -> Page:
    job = visit.backend.job(visit.ref)
    if job is None:
        return no_such_job()
    suggested = {
        field: forms.spelled("at", visit.query.number(field), _zone_of(job))
        for field in ("first", "last")
        if visit.query[field]
    }
    values = {"job": job, "values": suggested | visit.form.by_name, "errors": errors}
    return Page("backfill.html", values, 422 if errors else 200)


def _zone_of(job: Fields | None) -> tzinfo:
    return zone_or_utc(job["tz"] if job else None)


def _remove(visit: Visit, refs: list[Ref]) -> list[tuple[Ref, Any]]:
    present = [job["ref"] for job in visit.backend.jobs(refs)]
    visit.backend.remove(present)
    gone = redis.ResponseError("no such job")
    return [(ref, None if ref in present else gone) for ref in refs]


def _outcome(visit: Visit, action: Action, replies: list[tuple[Ref, Any]]) -> Notice:
    if action.request == ("FORGET",):
        gone = redis.ResponseError("no such dead letter")
        replies = [(ref, gone if reply == 0 else reply) for ref, reply in replies]
    done = [ref for ref, reply in replies if not isinstance(reply, Exception)]
    refused = [(ref, reply) for ref, reply in replies if isinstance(reply, Exception)]
    sentences = [action.done.format(_subject(done, action))] if done else []
    if refused:
        (ref, error), others = refused[0], len(refused) - 1
        more = f" and {others} more" if others else ""
        sentences.append(f"{named(ref.name)}{more}: {cause_of(error)}")
    elif action.request == ("RUN",) and len(replies) == 1:
        return Notice(_reply_of_run(visit, *replies[0]))
    return Notice(" ".join(sentences), is_bad=bool(refused))


def _reply_of_run(visit: Visit, ref: Ref, reply: object) -> str:
    name = named(ref.name)
    for job in visit.backend.jobs([ref]):
        if job.get("queue"):
            return f"A run of {name} was put in the queue {visible(job['queue'])}."
    return (
        f"Ran {name}. It returned: {visible(', '.join(wording.reply_lines(reply)), _REPLY_WIDTH)}"
    )


def _subject(refs: list[Ref], action: Action) -> str:
    return named(refs[0].name) if len(refs) == 1 else counted(len(refs), action.noun)
