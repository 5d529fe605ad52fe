"""The pages for what cannot be shown or done."""

import re

import redis
from aiohttp import web

from keydbpy.cli import wording
from keydbpy.cli.dashboard.backend import Ref
from keydbpy.cli.dashboard.visits import BadRequestError, Page, Visit, as_bytes
from keydbpy.cli.nodes import NO_ANSWER, OutageError
from keydbpy.cli.output import visible
from keydbpy.cli.remote import is_busy
from keydbpy.protocol.words import split_words

_BUSY_JOB = re.compile(r'It is the job (".*") in database (\d+),')
_LONGEST_CAUSE = 600


def read_only(visit: Visit) -> Page:
    return problem(403, "This dashboard is read-only", "It was started with --read-only.")


def no_such_job(cause: str = "It has ended or been removed.") -> Page:
    return problem(404, "There is no such job", cause)


def problem(status: int, title: str, cause: str, culprit: Ref | None = None) -> Page:
    values = {"title": title, "cause": cause, "culprit": culprit, "is_live": False}
    return Page("problem.html", values, status)


def page_for(error: Exception, is_change: bool = False) -> Page:
    if isinstance(error, web.HTTPNotFound):
        return problem(404, "There is no such page", "The overview links to all that there are.")
    if isinstance(error, web.HTTPException):
        return problem(error.status, "The dashboard cannot take this request", error.reason)
    if isinstance(error, BadRequestError):
        return problem(400, "The dashboard cannot take this request", cause_of(error))
    if isinstance(error, redis.exceptions.BusyLoadingError):
        return problem(503, "The server is loading its data", "Jobs run once it has finished.")
    if isinstance(error, OutageError):
        title = sentence(str(error).partition(": ")[0]).removesuffix(".")
        return problem(503, title, cause_of(error))
    if isinstance(error, NO_ANSWER):
        doubt = " The change may or may not have been made." if is_change else ""
        return problem(503, "The server is unreachable", cause_of(error) + doubt)
    if isinstance(error, redis.exceptions.NoPermissionError):
        return problem(403, "This user may not do that", cause_of(error))
    if isinstance(error, redis.RedisError) and is_busy(error):
        return _busy(error)
    return problem(409, "The server refused", cause_of(error))


def cause_of(error: Exception) -> str:
    return sentence(str(error))


def sentence(message: str) -> str:
    text = wording.error(as_bytes(message), _LONGEST_CAUSE).strip()
    if text.startswith(("'", '"')):
        return text.removesuffix(".") + "."
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def _busy(error: redis.RedisError) -> Page:
    found = _BUSY_JOB.search(str(error))
    names = found and split_words(as_bytes(found[1]))
    if not found or not names:
        return problem(503, "A script is holding the server up", cause_of(error))
    culprit = Ref(int(found[2]), names[0])
    cause = f"The script of {visible(culprit.name)} is still running. Pause it first, if it "
    cause += "should not run again, and then kill the run."
    return problem(503, "A job is holding the server up", cause, culprit)
