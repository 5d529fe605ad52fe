"""All that the dashboard asks of a server or a cluster. No other module knows which node has a job.

Every request here is short, and so is every pipeline, since a worker serves one without a break.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import redis

from keydbpy.cli import merging
from keydbpy.cli.changing import Change
from keydbpy.cli.clustered import ClusterRemote, reach
from keydbpy.cli.definition import Definition
from keydbpy.cli.remote import Fields, Remote, job_from, rows_from
from keydbpy.cluster.layout import Address

# Up to this many jobs, a listing reads all names and sorts them.
MOST_SORTED = 10_000
MOST_QUEUES = 1000
_JOBS_AT_ONCE = 1000
# Whether the clock holds a job is worked out from its calendar, which takes longer.
_CALENDARS_AT_ONCE = 100
_PIPELINED = 10
_SHORT_HISTORY = 20
_SECTIONS = ("server", "clients", "memory", "persistence", "replication", "workers", "cron")


class Login(NamedTuple):
    user: str
    password: str


class Ref(NamedTuple):
    """Which job or dead letter."""

    db: int
    name: bytes


class Place(NamedTuple):
    """Where a search goes on, and about how many jobs it has looked at."""

    # A database, or in a cluster the position of a primary.
    part: int = 0
    cursor: int = 0
    seen: int = 0


@dataclass(frozen=True)
class Search:
    databases: Sequence[int]
    pattern: bytes | None = None
    tag: bytes | None = None
    state: str | None = None
    dead: bool = False


def needs_login(settings: Mapping[str, Any], known: list[Address]) -> bool:
    """Whether the server refuses a client that gives no password."""
    with Backend(settings, None, is_open=True, known=known) as backend:
        try:
            backend.check()
        except redis.AuthenticationError:
            return True
    return False


class Backend:
    """The connections of one page. They are new, so a user's rights are always today's."""

    def __init__(
        self,
        settings: Mapping[str, Any],
        login: Login | None,
        is_open: bool,
        known: list[Address] | None = None,
    ) -> None:
        """`is_open` lets someone who has not logged in be the default user.

        `known` has a cluster's nodes from page to page, for when the one that was given is down.
        """
        user, password = login or (None, None)
        self.login = login
        self.home_db = int(settings.get("db", 0))
        self._settings = {**settings, "username": user, "password": password}
        self._may_connect = is_open or login is not None
        self._known = [] if known is None else known
        self._remotes: dict[int, Remote] = {}

    def __enter__(self) -> "Backend":
        return self

    def __exit__(self, *_: object) -> None:
        for remote in self._remotes.values():
            remote.close()

    @property
    def is_cluster(self) -> bool:
        return isinstance(self._in(self.home_db), ClusterRemote)

    @property
    def gaps(self) -> dict[str, str]:
        """By address, why a primary is missing from what has been read so far."""
        return {at: why for remote in self._remotes.values() for at, why in remote.gaps.items()}

    def check(self) -> None:
        """Raises `AuthenticationError` if the server does not let this user in."""
        try:
            self._in(self.home_db).databases()
        except redis.exceptions.NoPermissionError:
            pass

    @cached_property
    def now(self) -> int:
        """The server's clock, or this machine's for a user who may not read that."""
        try:
            return self._in(self.home_db).now()
        except redis.exceptions.NoPermissionError:
            return time.time_ns() // 1_000_000

    @cached_property
    def databases(self) -> list[Fields] | None:
        """The counts of each that has jobs or dead letters. None if this user may not ask."""
        try:
            return self._in(self.home_db).databases()
        except redis.exceptions.NoPermissionError:
            return None

    def figures(self) -> Fields:
        """In a cluster, `primaries` has each one's own."""
        nodes = self._in(self.home_db).figures(*_SECTIONS)
        return nodes.get("") or merging.figures(list(nodes.values())) | {"primaries": nodes}

    def trend(self, span: str) -> list[Fields]:
        steps = self._in(self.home_db).gather(lambda node: node.rows("TREND", span))
        return merging.rows(steps.values(), "start")

    def top(self, ranking: str, count: int) -> dict[Ref, int]:
        rows = self._in(self.home_db).top(ranking, count)
        return {Ref(db, name): figure for name, figure, db in rows}

    def queues(self, offset: int = 0, count: int = MOST_QUEUES) -> list[Fields]:
        if self.is_cluster:
            return self._in(self.home_db).queues(everywhere=True, most=offset + count)[offset:]
        return self._in(self.home_db).rows("QUEUES", "ALLDB", "OFFSET", offset, "COUNT", count)

    def find(
        self, search: Search, place: Place, wanted: int, seconds: float
    ) -> tuple[list[Ref], Place | None]:
        """Stops when it has `wanted` or the time is up, and says where to go on, if anywhere."""
        options = {"MATCH": search.pattern, "TAG": search.tag, "STATE": search.state}
        filters: list[Any] = [word for pair in options.items() if pair[1] for word in pair]
        verb = "DEAD" if search.dead else "LIST"
        most = _CALENDARS_AT_ONCE if search.state in ("active", "held") else _JOBS_AT_ONCE
        deadline, count, seen = time.monotonic() + seconds, min(wanted, most), place.seen
        # A job that is moving may be on two nodes.
        refs: dict[Ref, None] = {}
        for part, node in self._parts(search.databases, place.part):
            cursor = place.cursor if part == place.part else 0
            while True:
                room = wanted - len(refs)
                if room <= 0 or (seen > place.seen and time.monotonic() > deadline):
                    return list(refs), Place(part, cursor, seen)
                following, names = node.job(verb, cursor, "COUNT", count, *filters)
                if len(names) > room and count > room:
                    # A cursor cannot point into a reply, so the step is taken again, shorter.
                    count = max(room, count * room // len(names))
                    continue
                refs |= dict.fromkeys(Ref(node.db, name) for name in names)
                cursor, seen, count = int(following), seen + count, min(count * 2, most)
                if cursor == 0:
                    break
        return list(refs), None

    def jobs(self, refs: Sequence[Ref], dead: bool = False) -> list[Fields]:
        """Those that exist, each with its `ref`. One that the user may not read has only that."""
        jobs = []
        for ref, reply in self._each("INFO", refs, *(["DEAD"] if dead else [])):
            if isinstance(reply, list):
                jobs.append(job_from(reply) | {"ref": ref})
            elif isinstance(reply, redis.exceptions.NoPermissionError):
                jobs.append({"ref": ref})
            elif reply is not None and not str(reply).startswith("WRONGTYPE"):
                raise reply
        return jobs

    def job(self, ref: Ref, dead: bool = False) -> Fields | None:
        job = self._in(ref.db).find(ref.name, dead)
        return job and job | {"ref": ref}

    def history(self, ref: Ref, count: int, status: str | None = None) -> list[Fields]:
        filters = ["STATUS", status] if status else []
        return self._in(ref.db).history(ref.name, "COUNT", count, *filters)

    def latest_runs(self, jobs: Sequence[Fields], count: int, *filters: str) -> dict[Ref, Any]:
        """Newest first, of those whose history the user may read."""
        batches = [[job["ref"] for job in jobs if job["history"] <= _SHORT_HISTORY]]
        batches += [[job["ref"]] for job in jobs if job["history"] > _SHORT_HISTORY]
        return {
            ref: rows_from(reply)
            for batch in batches
            for ref, reply in self._each("HISTORY", batch, "COUNT", str(count), *filters)
            if isinstance(reply, list)
        }

    def preview(self, expression: bytes, *options: bytes | str | int) -> list[int]:
        return list(self._in(self.home_db).job("PREVIEW", expression, *options))

    def store(self, db: int, definition: Definition, version: str) -> bool:
        """Only over that version, or without one only if the name is free."""
        return self._in(db).store(definition, *(["IFVERSION", version] if version else ["NX"]))

    def act(self, verb: str, refs: Sequence[Ref], *words: str) -> list[tuple[Ref, Any]]:
        """The reply to `JOB verb` for each. A refusal is a reply too."""
        return list(self._each(verb, refs, *words))

    def remove(self, refs: Sequence[Ref]) -> None:
        """A key that is no longer a job is left alone."""
        for db, names in _batches(refs):
            Change(remove=names).commit(self._in(db))

    def _parts(self, databases: Sequence[int], first: int) -> Iterator[tuple[int, Remote]]:
        """What a search goes through, by number. Each has cursors of its own."""
        if not self.is_cluster:
            yield from ((db, self._in(db)) for db in sorted(databases) if db >= first)
        elif 0 in databases:
            nodes = self._in(0).gather(_once_it_answers)
            yield from list(enumerate(nodes.values()))[first:]

    def _each(self, verb: str, refs: Sequence[Ref], *words: str) -> Iterator[tuple[Ref, Any]]:
        for db, names in _batches(refs):
            for name, reply in zip(names, self._in(db).for_each(verb, names, *words), strict=True):
                yield Ref(db, name), reply

    def _in(self, db: int) -> Remote:
        if not self._may_connect:
            raise redis.AuthenticationError("no one has logged in")
        if db not in self._remotes:
            self._remotes[db] = reach(self._settings | {"db": db}, self._known)
            self._remotes[db].accept_gaps()
        return self._remotes[db]


def _once_it_answers(node: Remote) -> Remote:
    node.client.execute_command("HELLO")
    return node


def _batches(refs: Sequence[Ref]) -> Iterator[tuple[int, list[bytes]]]:
    for db, group in groupby(refs, key=lambda ref: ref.db):
        names = [ref.name for ref in group]
        for start in range(0, len(names), _PIPELINED):
            yield db, names[start : start + _PIPELINED]
