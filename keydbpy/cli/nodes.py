"""The connections to a cluster's nodes, and which node gets a request.

redis-py's own cluster client sends a request again when its reply is lost, which could run a job
twice, and it does not start while a slot has no owner.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import redis
from redis.crc import key_slot
from redis.exceptions import AskError, ClusterDownError, MovedError, TryAgainError

from keydbpy.cli.remote import is_busy
from keydbpy.cluster.layout import Address, Layout, Primary, address_in

T = TypeVar("T")

NO_ANSWER = (redis.ConnectionError, redis.TimeoutError, redis.InvalidResponse)
# Longer than a script can hold a node up before it answers BUSY, by default.
_READ_SECONDS = 6
# A slot that takes longer to move has most likely been abandoned.
_MOVE_SECONDS = 3
_PAUSE_SECONDS = 0.1
# MOVED and then ASK is the longest way, once the nodes agree.
_DIRECT_HOPS = 2
# The answer to running a job that is held, or to naming one that may be on another node.
_HELD = "The job's hash slot is being moved between nodes"


class OutageError(redis.ConnectionError):
    """Up to any colon, the message says what is down."""


class NodeDownError(OutageError):
    def __init__(self, address: Address, cause: Exception | str, is_in_doubt: bool = False) -> None:
        """`is_in_doubt` if a change was sent."""
        self.is_refusal = isinstance(cause, redis.AuthenticationError)
        self.may_wait = not is_in_doubt and not self.is_refusal
        state = "refuses this user" if self.is_refusal else "is down"
        doubt = ", and may or may not have made the change" if is_in_doubt else ""
        super().__init__(f"node {address} {state}{doubt}: {cause}")


class Request(NamedTuple):
    key: bytes
    words: Sequence[bytes | str | int]
    # Whether the reply may be a user's script's, which can be any error, even a redirect.
    is_script: bool = False
    # Whether any node that has the job may answer, if the slot's owner lacks it.
    is_lookup: bool = False


class Nodes:
    """For one thread. A change is sent again only if it is known not to have been made."""

    def __init__(self, settings: Mapping[str, Any], entry: Address, known: list[Address]) -> None:
        """`entry` has just answered. `known` is kept up to date, and only ever replaced whole."""
        # How long requests wait for a failover, and who is told when they start to.
        self.patience = 0.0
        self.on_wait: Callable[[Exception], None] = lambda cause: None
        self._settings = settings
        self._known = known
        self._entry = entry
        self._clients: dict[tuple[Address, bool], redis.Redis] = {}
        # It is read only when needed: a busy node refuses that, but takes JOB KILL.
        self._layout: Layout | None = None
        self._moved: dict[int, Address] = {}
        self._stalled_since: float | None = None
        # For a view, the nodes that have not answered, so that each delays it only once.
        self._silent: dict[Address, Exception] | None = None

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def client(self, address: Address, only_reads: bool) -> Any:
        if (address, only_reads) not in self._clients:
            settings = address.in_settings(self._settings)
            for limit in ("socket_timeout", "socket_connect_timeout") if only_reads else ():
                settings[limit] = min(settings[limit], _READ_SECONDS)
            pool = redis.ConnectionPool(**settings)
            self._clients[address, only_reads] = redis.Redis.from_pool(pool)
        return self._clients[address, only_reads]

    def layout(self) -> Layout:
        """As it is now, from the first node that can say."""
        uses_tls = self._settings.get("connection_class") is redis.SSLConnection

        def read(address: Address) -> Layout:
            shards = self.client(address, True).execute_command("CLUSTER", "SHARDS")
            layout = Layout(shards, address, uses_tls)
            if not layout.has_slots and len(self._known) > len(layout.working):
                raise NodeDownError(address, "it has left the cluster")
            return layout

        self._layout, self._moved = self.on_any(read), {}
        self._known[:] = dict.fromkeys([self._entry, *self._layout.working])
        return self._layout

    def on_any(self, read: Callable[[Address], T]) -> T:
        errors: list[Exception] = []
        for address in dict.fromkeys([self._entry, *self._known, address_in(self._settings)]):
            try:
                answer = read(address)
            except redis.RedisError as error:
                if not is_outage(error):
                    raise
                errors.append(error)
            else:
                self._entry = address
                return answer
        raise errors[0]

    def on_each(self, read: Callable[[Any], T]) -> dict[Primary, T | redis.RedisError]:
        """Given a client of each primary. One that is down or busy has an error for its answer."""
        answers: dict[Primary, T | redis.RedisError] = {}
        for primary in self.layout().primaries:
            try:
                with self.reaching(primary.address, only_reads=True) as client:
                    answers[primary] = read(client)
            except redis.RedisError as error:
                if not is_outage(error):
                    raise
                busy = redis.ResponseError(f"node {primary.address}: {error}")
                answers[primary] = error if isinstance(error, NodeDownError) else busy
        return answers

    @contextmanager
    def reaching(self, address: Address, only_reads: bool) -> Iterator[Any]:
        """A client that is connected. Raises `NodeDownError`."""
        if address in self._failed():
            raise NodeDownError(address, "it has failed, and no replica has taken over")
        if self._silent and address in self._silent:
            raise NodeDownError(address, self._silent[address])
        client, is_sent = self.client(address, only_reads), False
        try:
            if not only_reads:
                # On connections that give up sooner, and with nothing left in doubt.
                self.client(address, True).execute_command("HELLO")
                client.connection_pool.release(client.connection_pool.get_connection())
                is_sent = True
            yield client
        except NO_ANSWER as error:
            if self._silent is not None:
                self._silent[address] = error
            raise NodeDownError(address, error, is_sent) from None

    def send(self, requests: Sequence[Request], only_reads: bool) -> list[Any]:
        """The reply to each, by a pipeline to each node. An error is a reply too."""
        replies: list[Any] = [None] * len(requests)
        slots = [key_slot(request.key) for request in requests]
        # By position, the node that ASK has named, if any.
        left: dict[int, Address | None] = dict.fromkeys(range(len(requests)))
        hops = 0
        while left:
            shares: dict[Address, list[int]] = {}
            for at, asked in left.items():
                shares.setdefault(asked or self._owner(slots[at]), []).append(at)
            asking, left, hops = {at for at in left if left[at]}, {}, hops + 1
            for address, share in shares.items():
                batch = [(requests[at], at in asking) for at in share]
                for at, reply in zip(share, self._pipe(address, batch, only_reads), strict=True):
                    replies[at] = reply
                    if isinstance(reply, MovedError):
                        self._moved[slots[at]], left[at] = address.beside(*reply.node_addr), None
                    elif isinstance(reply, AskError):
                        left[at] = address.beside(*reply.node_addr)
                    elif _may_pass(reply):
                        left[at] = None
            astray = {
                at: requests[at]
                for at in left
                if requests[at].is_lookup and str(replies[at]) == _HELD
            }
            for at, reply in self._from_importers(astray).items():
                replies[at] = reply
                del left[at]
            causes = [replies[at] for at in left if _may_pass(replies[at])]
            if causes or (left and hops > _DIRECT_HOPS):
                if not self.wait((causes or [replies[next(iter(left))]])[0]):
                    return list(map(self._explained, replies))
                hops = 0
        self._stalled_since = None
        return replies

    def at(self, key: bytes, work: Callable[[Any], T], only_reads: bool) -> T:
        """For a transaction, given a client of the key's owner. It waits out a move of the slot."""
        slot, hops = key_slot(key), 0
        while True:
            address, hops = self._owner(slot), hops + 1
            try:
                with self.reaching(address, only_reads) as client:
                    answer = work(client)
            except redis.RedisError as error:
                if isinstance(error, MovedError) and hops <= _DIRECT_HOPS:
                    self._moved[slot] = address.beside(*error.node_addr)
                elif not (isinstance(error, AskError) or _may_pass(error)) or not self.wait(error):
                    raise self._explained(error) from None
            else:
                self._stalled_since = None
                return answer

    def wait(self, cause: Exception) -> bool:
        """Whether to try again. Requests that stall one after another share their patience."""
        if isinstance(cause, NodeDownError) and not cause.may_wait:
            return False
        is_move = isinstance(cause, (TryAgainError, AskError))
        limit = min(self.patience, _MOVE_SECONDS) if is_move else self.patience
        if self._stalled_since is None:
            self._stalled_since = time.monotonic()
            if not is_move:
                self.on_wait(self._explained(cause))
        if time.monotonic() - self._stalled_since >= limit:
            return False
        time.sleep(_PAUSE_SECONDS)
        self._look_again()
        return True

    def begin_view(self, patience: float) -> None:
        self.patience, self.on_wait = patience, lambda cause: None
        self._stalled_since, self._silent = None, {}

    def _from_importers(self, requests: Mapping[int, Request]) -> dict[int, Any]:
        """A move that has stopped may leave jobs on a node that no redirect leads to."""
        found: dict[int, Any] = {}
        batch = [(request, True) for request in requests.values()]
        for primary in (self._layout or self.layout()).primaries if batch else ():
            replies = zip(requests, self._pipe(primary.address, batch, True), strict=True)
            found |= {at: reply for at, reply in replies if isinstance(reply, list)}
        return found

    def _look_again(self) -> None:
        self._layout, self._moved = None, {}
        with suppress(redis.RedisError):
            self.layout()

    def _failed(self) -> list[Address]:
        primaries = self._layout.primaries if self._layout else ()
        return [primary.address for primary in primaries if primary.has_failed]

    def _owner(self, slot: int) -> Address:
        return self._moved.get(slot) or (self._layout and self._layout.owner(slot)) or self._entry

    def _pipe(
        self, address: Address, batch: list[tuple[Request, bool]], only_reads: bool
    ) -> list[Any]:
        try:
            with self.reaching(address, only_reads) as client:
                pipeline = client.pipeline(transaction=False)
                places = [_queue(pipeline, request, is_asking) for request, is_asking in batch]
                replies = pipeline.execute(raise_on_error=False)
                return [_believed(replies[own], replies[witness]) for own, witness in places]
        except NodeDownError as error:
            return [error] * len(batch)

    def _explained(self, reply: Any) -> Any:
        if isinstance(reply, AskError):
            return TryAgainError(f"hash slot {reply.slot_id} is being moved between nodes")
        if isinstance(reply, ClusterDownError):
            failed = "".join(f"; node {address} has failed" for address in self._failed())
            return OutageError(f"the cluster is down{failed}")
        return reply


def is_outage(error: redis.RedisError) -> bool:
    return isinstance(error, NO_ANSWER) or is_busy(error)


def _queue(pipeline: Any, request: Request, is_asking: bool) -> tuple[int, int]:
    """Returns the places of its reply, and of one that only the node itself can have given."""
    places = []
    witnesses = [("JOB", "INFO", request.key)] if request.is_script else []
    for words in (request.words, *witnesses):
        if is_asking:
            pipeline.execute_command("ASKING")
        places.append(len(pipeline))
        pipeline.execute_command(*words)
    return places[0], places[-1]


def _believed(reply: Any, witness: Any) -> Any:
    """What looks like the node's refusal is a script's error, unless the witness has it too."""
    is_refusal = isinstance(reply, (AskError, TryAgainError, ClusterDownError))
    if not is_refusal or str(reply) in (str(witness), _HELD):
        return reply
    return redis.ResponseError(str(reply))


def _may_pass(reply: object) -> bool:
    """Whether nothing was done, for a cause that ends with a move or a failover."""
    if isinstance(reply, NodeDownError):
        return reply.may_wait
    return isinstance(reply, (TryAgainError, ClusterDownError))
