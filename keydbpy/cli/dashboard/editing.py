"""The screens that create and edit a job, and the preview of its next times."""

from dataclasses import replace
from typing import Any

import redis

from keydbpy.cli import wording
from keydbpy.cli.dashboard import forms
from keydbpy.cli.dashboard.backend import Backend, Ref
from keydbpy.cli.dashboard.problems import cause_of, no_such_job
from keydbpy.cli.dashboard.rendering import named
from keydbpy.cli.dashboard.visits import Notice, Page, Redirect, Visit, address, as_bytes
from keydbpy.cli.definition import MOMENTS, Definition, from_info, from_values
from keydbpy.cli.output import decoded
from keydbpy.cli.remote import Fields
from keydbpy.cli.tables import count
from keydbpy.cli.times import spell_duration, spell_moment, spell_weekday, zone_or_utc

_PREVIEWED = 5


def new(visit: Visit) -> Page:
    visit.backend.check()
    values = {"when": "cron", "what": "queue", "db": str(visit.backend.home_db)}
    return _form(None, values, {}, None, is_fresh=True)


def edit(visit: Visit) -> Page:
    job = visit.backend.job(visit.ref)
    if job is None:
        return no_such_job()
    definition = from_info(job)
    if job["at"] is not None:
        # A one-shot that is sent again starts over, and must not lose its pause by that.
        definition = replace(definition, paused=job["state"] == b"paused")
    values = forms.values_of(definition) | {"version": decoded(job["version"])}
    values["was-paused"] = values.get("paused", "")
    return _form(visit.ref, values, {}, _upcoming(visit.backend, values, visit.ref)[0])


def preview(visit: Visit) -> Page:
    ref = visit.ref if "name" in visit.query else None
    upcoming, errors = _upcoming(visit.backend, visit.query.by_name, ref)
    return Page("preview.html", {"upcoming": upcoming, "errors": errors})


def create(visit: Visit) -> Page | Redirect:
    name, errors = as_bytes(visit.form["name"].strip()), {}
    if not name:
        errors["name"] = "This is needed."
    try:
        db = count(visit.form["db"].strip() or visit.backend.home_db)
    except ValueError as error:
        db, errors["db"] = 0, cause_of(error)
    return _save(visit, Ref(db, name), None, errors)


def update(visit: Visit) -> Page | Redirect:
    return _save(visit, visit.ref, visit.ref, {})


def _save(visit: Visit, ref: Ref, edited: Ref | None, errors: dict[str, str]) -> Page | Redirect:
    """Whatever goes wrong, the form comes back as it was typed."""
    backend, values = visit.backend, visit.form.by_name
    definition, mistakes = forms.read_definition(ref.name, values)
    errors |= mistakes
    upcoming = conflict = None
    try:
        upcoming, mistakes = _upcoming(backend, values, edited)
        errors |= mistakes
        if definition is not None and not errors:
            version = values.get("overwrite", values.get("version", "")) if edited else ""
            job = backend.job(ref) if edited else None
            if job and job["at"] is not None and decoded(job["version"]) == version:
                # The version covers neither a pause nor a run, and starting over drops both.
                if definition.paused == bool(values.get("was-paused")):
                    definition = replace(definition, paused=job["state"] == b"paused")
                if "overwrite" not in values and any(run["attempt"] for run in job["open-runs"]):
                    conflict = {"version": version, "has_begun": True}
                    return _form(edited, values, errors, upcoming, conflict=conflict)
            if backend.store(ref.db, definition, version):
                notice = Notice(f"{'Saved' if edited else 'Created'} {named(ref.name)}.")
                return Redirect(address("/job", ref), notice)
            if edited:
                conflict = _conflict(backend.job(ref), definition)
            else:
                errors["name"] = "A job or another key has this name already."
    except redis.AuthenticationError:
        errors[""] = "You are logged out. Log in again in another tab, and then save."
    except redis.ResponseError as error:
        is_db = str(error).startswith("DB index") and not edited
        errors["db" if is_db else forms.field_blamed_by(error)] = cause_of(error)
    except redis.RedisError as error:
        errors[""] = f"The server is unreachable. {cause_of(error)}"
    return _form(edited, values, errors, upcoming, conflict=conflict)


def _conflict(job: Fields | None, mine: Definition) -> dict[str, Any]:
    if job is None:
        return {"version": "", "differences": []}
    theirs, ours = from_info(job).stated(), mine.stated()

    def shown(stated: dict[str, Any], option: str) -> bytes:
        if option not in stated:
            return b""
        return as_bytes(forms.spelled(option, stated[option]) + " UTC" * (option in MOMENTS))

    differences = [
        (label, shown(theirs, option), shown(ours, option))
        for option, label in forms.LABELS.items()
        if theirs.get(option) != ours.get(option)
    ]
    return {"version": decoded(job["version"]), "differences": differences}


def _upcoming(
    backend: Backend, values: forms.Values, edited: Ref | None
) -> tuple[dict[str, Any] | None, dict[str, str]]:
    """The schedule in words with its next times, or else what is wrong with it."""
    options, zone, errors = forms.read_schedule(values)
    if errors:
        return None, errors
    plan, now = from_values(options | {"name": b""}), backend.now
    if plan.until is not None and plan.until <= now:
        return None, {"until": "This has passed, so the job would be removed at once."}
    try:
        slots = _slots(backend, plan, edited)
    except redis.exceptions.NoPermissionError:
        return {"words": "This user may not preview schedules.", "slots": None}, {}
    except redis.ResponseError as error:
        if not (field := forms.field_blamed_by(error)):
            raise
        return None, {field: cause_of(error)}
    if plan.cron:
        zone = zone_or_utc(plan.tz)
        words = wording.calendar(plan.cron, str(zone))
    elif plan.every:
        words = f"every {spell_duration(plan.every)}"
    else:
        words = "once" if slots[0] > now else "once, at once: the time has passed"
    slots = [slot for slot in slots if plan.until is None or slot <= plan.until][: plan.limit]
    rows = [(slot, f"{spell_weekday(slot, zone)} {spell_moment(slot, zone)}") for slot in slots]
    return {"words": words[0].upper() + words[1:], "zone": str(zone), "slots": rows, "now": now}, {}


def _slots(backend: Backend, plan: Definition, edited: Ref | None) -> list[int]:
    now = backend.now
    options: list[bytes | str | int] = ["COUNT", _PREVIEWED]
    options += ["EXCEPT", b",".join(plan.except_)] if plan.except_ else []
    if plan.cron:
        options += ["TZ", plan.tz] if plan.tz else []
        return backend.preview(plan.cron, "FROM", max(now, (plan.start or 0) - 1), *options)
    if not plan.every:
        return [now + (plan.in_ or 0) if plan.at is None else plan.at]
    origin = plan.start or now
    job = backend.job(edited) if edited else None
    if job and (job["every"], job["start"]) == (plan.every, plan.start) and not plan.start:
        # An edit that keeps the schedule keeps its slots.
        origin = job["created"] or now
    origin += max(now - origin, 0) // plan.every * plan.every
    return backend.preview(b"@every %dms" % plan.every, "FROM", origin, *options)


def _form(
    edited: Ref | None,
    values: forms.Values,
    errors: dict[str, str],
    upcoming: dict[str, Any] | None,
    conflict: dict[str, Any] | None = None,
    is_fresh: bool = False,
) -> Page:
    page = {
        "ref": edited,
        "values": values,
        "errors": errors,
        "labels": forms.LABELS,
        "upcoming": upcoming,
        "conflict": conflict,
        "is_fresh": is_fresh,
    }
    return Page("form.html", page, 409 if conflict else 422 if errors else 200)
