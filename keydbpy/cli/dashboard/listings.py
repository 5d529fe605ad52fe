"""The screens that list jobs, dead letters and queues."""

import math
import re
from functools import partial
from typing import Any

from keydbpy.cli.dashboard import troubles
from keydbpy.cli.dashboard.backend import MOST_SORTED, Place, Ref, Search
from keydbpy.cli.dashboard.visits import (
    BadRequestError,
    Page,
    Visit,
    address,
    as_bytes,
    whole_number,
)

STATES = ("failing", "held", "paused", "active")
PAGE = 50
_RUNS_IN_STRIP = 10
# A search that has not filled its page by then shows what it has, and offers to go on.
_SEARCH_SECONDS = 0.7
_LONGEST_SEARCH = 256


def jobs(visit: Visit) -> Page:
    values = _listing(visit, "/jobs", is_dead=False)
    runs = visit.backend.latest_runs(values["jobs"], _RUNS_IN_STRIP)
    return Page("jobs.html", values | {"runs": runs, "states": STATES})


def dead_letters(visit: Visit) -> Page:
    return Page("dead.html", _listing(visit, "/dead", is_dead=True))


def queues(visit: Visit) -> Page:
    page = max(visit.query.number("page", 1), 1)
    found, now = visit.backend.queues((page - 1) * PAGE, PAGE + 1), visit.backend.now
    values = {
        "now": now,
        "queues": [queue | {"why": troubles.why_waiting(queue, now)} for queue in found[:PAGE]],
        "earlier": address("/queues", page=page - 1) if page > 1 else None,
        "later": address("/queues", page=page + 1) if len(found) > PAGE else None,
    }
    return Page("queues.html", values)


def pattern_for(text: str) -> bytes | None:
    """Text is found anywhere in a name, in either case. With a `*` it is the whole name."""
    if len(text) > _LONGEST_SEARCH:
        raise BadRequestError(f"a search has {_LONGEST_SEARCH} characters at most")
    glob = b"".join(map(_in_either_case, text))
    return None if not text else glob if "*" in text else b"*%b*" % glob


def _in_either_case(character: str) -> bytes:
    """A glob matches bytes, so each byte of a letter may be that of either case."""
    own, other = as_bytes(character), as_bytes(character.swapcase())
    if own == other or len(own) != len(other) or len(character.swapcase()) > 1:
        return re.sub(rb"[\\?\[]", rb"\\\g<0>", own)
    return b"".join(b"[%c%c]" % pair for pair in zip(own, other, strict=True))


def _listing(visit: Visit, path: str, is_dead: bool) -> dict[str, Any]:
    query, backend = visit.query, visit.backend
    filters = {
        "q": query["q"].strip(),
        "tag": query["tag"],
        "db": query.number("db") if query["db"] else None,
        "state": None if is_dead else query.choice("state", STATES),
    }
    kind = "dead" if is_dead else "jobs"
    known = [counts for counts in backend.databases or () if counts[kind]]
    chosen = [counts for counts in known if filters["db"] in (None, counts["db"])]
    search = Search(
        [query.number("db", backend.home_db)]
        if backend.databases is None
        else [counts["db"] for counts in chosen],
        pattern_for(query["q"].strip()),
        as_bytes(query["tag"]) or None,
        None if is_dead else query["state"] or None,
        is_dead,
    )
    size = sum(counts[kind] for counts in chosen)
    link = partial(address, path, **filters)
    is_small = backend.databases is not None and size <= MOST_SORTED and "from" not in query
    refs, paging = (_sorted_page if is_small else _next_page)(visit, search, link)
    found = backend.jobs(refs, is_dead)
    is_filtered = any(value not in (None, "") for value in filters.values())
    return {
        "now": backend.now,
        "path": path,
        "jobs": [job for job in found if "state" in job],
        "hidden": sum("state" not in job for job in found),
        "filters": filters,
        "is_filtered": is_filtered,
        "link": link,
        "databases": known,
        "chosen": chosen,
        "size": size,
        # Repeating a long search every few seconds would keep a worker busy.
        "is_live": is_small or not is_filtered,
        **paging,
    }


def _sorted_page(visit: Visit, search: Search, link: Any) -> tuple[list[Ref], dict[str, Any]]:
    refs, _ = visit.backend.find(search, Place(), 2 * MOST_SORTED, math.inf)
    refs = refs[::-1] if search.dead else sorted(refs, key=_in_order)
    last = max(math.ceil(len(refs) / PAGE), 1)
    page = min(max(visit.query.number("page", 1), 1), last)
    start = (page - 1) * PAGE
    return refs[start : start + PAGE], {
        "position": (start + 1, min(start + PAGE, len(refs)), len(refs)),
        "earlier": link(page=page - 1) if page > 1 else None,
        "later": link(page=page + 1) if page < last else None,
        "searched": None,
    }


def _next_page(visit: Visit, search: Search, link: Any) -> tuple[list[Ref], dict[str, Any]]:
    parts = (visit.query["from"] or "0.0.0").split(".")
    if len(parts) != len(Place._fields):
        raise BadRequestError("the address has lost a part")
    start = Place(*(whole_number(part, "from") for part in parts))
    refs, place = visit.backend.find(search, start, PAGE, _SEARCH_SECONDS)
    return sorted(refs, key=_in_order), {
        "position": None,
        "earlier": link() if "from" in visit.query else None,
        "later": place and link(**{"from": ".".join(map(str, place))}),
        "searched": place.seen if place and len(refs) < PAGE else None,
    }


def _in_order(ref: Ref) -> tuple[int, bytes, bytes]:
    """Whatever the case, and with job:9 before job:10."""
    padded = re.sub(rb"[0-9]+", lambda digits: digits[0].rjust(20, b"0"), ref.name.lower())
    return ref.db, padded, ref.name
