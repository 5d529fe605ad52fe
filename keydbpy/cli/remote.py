"""The jobs of one database of a server."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import redis

from keydbpy.cli import merging
from keydbpy.cli.definition import Definition
from keydbpy.cli.failures import CliError, Exit
from keydbpy.cli.output import decoded

Fields = dict[str, Any]
T = TypeVar("T")

PAGE = 500
_QUEUES_PAGE = 1000


class Remote:
    """`ClusterRemote` sends the same requests to whichever nodes they concern."""

    def __init__(self, client: redis.Redis) -> None:
        self.client: Any = client
        self.db = int(client.connection_pool.connection_kwargs.get("db", 0))
        # By address, why a primary has been left out.
        self.gaps: dict[str, str] = {}

    def close(self) -> None:
        self.client.close()

    def accept_gaps(self) -> None:
        """From now on a cluster's primary that is down goes into `gaps`, and is not waited for."""

    def gather(self, read: Callable[["Remote"], T]) -> dict[str, T]:
        """By address, from each primary. A server that is not in a cluster has no address here."""
        return {"": read(self)}

    def job(self, *words: bytes | str | int) -> Any:
        """A form that names no job, but for PREVIEW, goes through `gather`."""
        return self.client.execute_command("JOB", *words)

    def rows(self, *words: bytes | str | int) -> list[Fields]:
        """For a JOB request whose reply is an array of maps."""
        return rows_from(self.job(*words))

    def now(self) -> int:
        """The server's clock, in Unix ms."""
        seconds, microseconds = self.client.time()
        return int(seconds * 1000 + microseconds // 1000)

    def figures(self, *sections: str) -> dict[str, Fields]:
        """By address, each primary's INFO."""
        return self.gather(lambda node: dict(node.client.info(*sections)))

    def databases(self) -> list[Fields]:
        return merging.rows(self.gather(lambda node: node.rows("DATABASES")).values(), "db")

    def top(self, ranking: str, count: int) -> list[Any]:
        """Each is a name, a figure and a database."""
        lists = self.gather(lambda node: node.job("TOP", ranking, "COUNT", count, "ALLDB"))
        return merging.ranking(lists.values(), ranking, count)

    def queues(self, everywhere: bool, most: int = sys.maxsize) -> list[Fields]:
        """The first, in the order of databases and names."""

        def read(node: Remote) -> list[Fields]:
            queues: list[Fields] = []
            while count := min(most - len(queues), _QUEUES_PAGE):
                words = ["ALLDB"] if everywhere else []
                page = node.rows("QUEUES", *words, "OFFSET", len(queues), "COUNT", count)
                queues += page
                if len(page) < count:
                    break
            return queues

        return merging.rows(self.gather(read).values(), "db", "queue")[:most]

    def others(self, numbers: Sequence[int]) -> Iterator["Remote"]:
        """Those databases. Each is usable until the next is asked for."""
        pool = self.client.connection_pool
        for db in numbers:
            if db == self.db:
                yield self
                continue
            settings = pool.connection_kwargs | {"db": db}
            own = redis.ConnectionPool(connection_class=pool.connection_class, **settings)
            with redis.Redis.from_pool(own) as client:
                yield Remote(client)

    def names(
        self,
        pattern: bytes = b"*",
        tag: bytes | None = None,
        state: str | None = None,
        dead: bool = False,
    ) -> list[bytes]:
        filters: list[bytes | str] = ["MATCH", pattern]
        filters += ["STATE", state] if state else []
        filters += [] if tag is None else ["TAG", tag]
        return sorted(self._scan("DEAD" if dead else "LIST", filters))

    def _scan(self, verb: str, filters: Sequence[bytes | str]) -> set[bytes]:
        names: set[bytes] = set()
        cursor = 0
        while True:
            cursor, page = self.job(verb, cursor, "COUNT", PAGE, *filters)
            names.update(page)
            if int(cursor) == 0:
                return names

    def for_each(self, verb: str, names: Sequence[bytes], *words: str) -> Iterator[Any]:
        """The reply to `JOB verb name words` for each name. An error is a reply too."""
        for start in range(0, len(names), PAGE):
            pipeline = self.client.pipeline(transaction=False)
            for name in names[start : start + PAGE]:
                pipeline.execute_command("JOB", verb, name, *words)
            yield from pipeline.execute(raise_on_error=False)

    def infos(self, names: Sequence[bytes], dead: bool = False) -> Iterator[Fields]:
        """JOB INFO of those names that are jobs now, or dead letters."""
        for reply in self.for_each("INFO", names, *(["DEAD"] if dead else [])):
            if isinstance(reply, list):
                yield job_from(reply)
            elif reply is not None and not str(reply).startswith("WRONGTYPE"):
                raise reply

    def find(self, name: bytes, dead: bool = False) -> Fields | None:
        return next(self.infos([name], dead), None)

    def info(self, name: bytes) -> Fields:
        job = self.find(name)
        if job is None:
            raise CliError(f"there is no job '{decoded(name)}'", Exit.NO_SUCH_JOB)
        return job

    def store(self, definition: Definition, *condition: str) -> bool:
        """Whether the condition held. A user may have JOB SCHEDULE and not JOB SET."""
        words = (definition.name, *condition, *definition.words())
        try:
            return self.job("SET", *words) is not None
        except redis.exceptions.NoPermissionError:
            if definition.script is not None:
                raise
            return self.job("SCHEDULE", *words) is not None

    def history(self, name: bytes, *filters: str | int) -> list[Fields]:
        """A job that has ended keeps its history for a while."""
        try:
            return self.rows("HISTORY", name, *filters)
        except redis.ResponseError as error:
            if str(error).startswith("WRONGTYPE"):
                return []
            raise

    def libraries(self) -> list[Fields]:
        """Of one node. Each has `library_name`, `library_code` and the names of its `functions`."""
        found = list(map(_fields, self.client.execute_command("FUNCTION", "LIST", "WITHCODE")))
        for library in found:
            library["functions"] = [_fields(function)["name"] for function in library["functions"]]
        return found


def is_busy(error: redis.RedisError) -> bool:
    """Whether a script or a job holds the server up."""
    return str(error).startswith("BUSY ")


def job_from(reply: list[Any]) -> Fields:
    """Of JOB INFO."""
    job = _fields(reply)
    job["open-runs"] = rows_from(job["open-runs"])
    job["backfill"] = job["backfill"] and _fields(job["backfill"])
    return job


def rows_from(reply: list[Any]) -> list[Fields]:
    return [_fields(row) for row in reply]


def _fields(flat: list[Any]) -> Fields:
    return {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}
