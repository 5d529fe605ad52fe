"""The screen of one job, dead letter, or job that has ended."""

import redis

from keydbpy.cli.dashboard import charts, forms, troubles
from keydbpy.cli.dashboard.problems import no_such_job
from keydbpy.cli.dashboard.visits import Page, Visit
from keydbpy.cli.definition import from_info
from keydbpy.cli.output import visible

_STATUSES = ("ok", "failed", "missed")
_ROWS = 100
_SHOWN_APART = ("every", "at", "cron", "tz", "note", "tags", "script", "payload", "paused")


def show(visit: Visit) -> Page:
    backend, ref = visit.backend, visit.ref
    status = visit.query.choice("status", _STATUSES)
    living = backend.job(ref)
    job = (backend.job(ref, dead=True) if "dead" in visit.query or not living else None) or living
    try:
        # Under a name that both have, the history is the job's and not the dead letter's.
        rows = [] if living and job is not living else backend.history(ref, _ROWS, status)
    except redis.exceptions.NoPermissionError:
        rows = None
    if not job and not rows and not (status and backend.history(ref, 1)):
        cause = f"Database {ref.db} has no job or dead letter named {visible(ref.name, 200)}."
        return no_such_job(cause)
    stated = from_info(job).stated() if job else {}
    values = {
        "now": backend.now,
        "ref": ref,
        "job": job,
        "is_alive": job is not None and job is living,
        "has_given_up": job is not None and troubles.has_given_up(job),
        "options": [
            (forms.LABELS[option], option, forms.spelled(option, value))
            for option, value in stated.items()
            if option not in _SHOWN_APART
        ],
        "rows": rows,
        "is_cut": rows is not None and len(rows) == _ROWS,
        "timeline": charts.of_history(rows or []),
        "status": status,
        "statuses": _STATUSES,
    }
    return Page("job.html", values)
