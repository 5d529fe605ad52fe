"""The jobs of a whole cluster, and the choice between that and one server."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import redis

from keydbpy.cli.nodes import NO_ANSWER, Nodes, Request
from keydbpy.cli.remote import PAGE, Remote
from keydbpy.cluster.layout import Address, address_in, is_cluster

T = TypeVar("T")

_READS = ("INFO", "HISTORY")
# The cluster is down for a moment before each election, which even a view should sit out.
_VIEW_PATIENCE = 2.0


class ClusterRemote(Remote):
    def __init__(self, client: redis.Redis, nodes: Nodes) -> None:
        """`client` is of the node that has answered."""
        super().__init__(client)
        self.nodes = nodes
        self._accepts_gaps = False

    def close(self) -> None:
        super().close()
        self.nodes.close()

    def accept_gaps(self) -> None:
        self._accepts_gaps = True
        self.nodes.begin_view(_VIEW_PATIENCE)
        self.gaps.clear()

    def job(self, *words: Any) -> Any:
        if words[0] == "PREVIEW":
            return self._on_any(lambda node: node.job(*words))
        [reply] = self.for_each(words[0], [words[1]], *words[2:])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def for_each(self, verb: str, names: Sequence[bytes], *words: str) -> Iterator[Any]:
        for start in range(0, len(names), PAGE):
            requests = [
                Request(name, ("JOB", verb, name, *words), verb == "RUN", verb in _READS)
                for name in names[start : start + PAGE]
            ]
            yield from self.nodes.send(requests, only_reads=verb in _READS)

    def now(self) -> int:
        return self._on_any(Remote.now)

    def gather(self, read: Callable[[Remote], T]) -> dict[str, T]:
        while True:
            answers = self.nodes.on_each(lambda client: read(Remote(client)))
            gaps = {
                str(primary.address): answer
                for primary, answer in answers.items()
                if isinstance(answer, redis.RedisError)
            }
            cause = next(iter(gaps.values()), None)
            if cause is None or (self._accepts_gaps and len(gaps) < len(answers)):
                break
            if self._accepts_gaps or not self.nodes.wait(cause):
                raise cause
        self.gaps |= {address: str(error) for address, error in gaps.items()}
        return {
            str(primary.address): answer
            for primary, answer in answers.items()
            if not isinstance(answer, redis.RedisError)
        }

    def _scan(self, verb: str, filters: Sequence[bytes | str]) -> set[bytes]:
        """Twice, since a job may move to a node that has been read from one that has not."""
        rounds = [self.gather(lambda node: node._scan(verb, filters)) for _ in range(2)]
        return {name for found in rounds for names in found.values() for name in names}

    def _on_any(self, read: Callable[[Remote], T]) -> T:
        return self.nodes.on_any(lambda address: read(Remote(self.nodes.client(address, True))))


def remote_for(client: redis.Redis, settings: Mapping[str, Any], known: list[Address]) -> Remote:
    """It takes the client over. For a cluster, `known` is kept filled with its working nodes."""
    try:
        hello = client.execute_command("HELLO")  # type: ignore[no-untyped-call,unused-ignore]
    except redis.ResponseError:
        return Remote(client)
    if not is_cluster(hello):
        known.clear()
        return Remote(client)
    entry = address_in(client.connection_pool.connection_kwargs)
    known[:] = dict.fromkeys([entry, *known])
    return ClusterRemote(client, Nodes(settings, entry, known))


def reach(settings: Mapping[str, Any], known: list[Address]) -> Remote:
    """For a program that outlives nodes: it begins with those that have been known to work."""
    errors: list[Exception] = []
    given = address_in(settings)
    for address in dict.fromkeys([*known, given]):
        client = redis.Redis.from_pool(redis.ConnectionPool(**address.in_settings(settings)))
        try:
            return remote_for(client, settings, known)
        except NO_ANSWER as error:
            client.close()
            if isinstance(error, redis.AuthenticationError):
                raise
            errors.append(error)
    raise errors[-1]
