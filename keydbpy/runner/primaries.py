"""The runner's connections to a cluster: it takes from every primary, and reports by name."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import redis
from redis.crc import key_slot
from redis.exceptions import AskError, MovedError

from keydbpy.cluster.layout import Address, Layout
from keydbpy.runner.line import Line

log = logging.getLogger(__name__)

Word = bytes | str | int

# A JOB TAKE that waited on every primary could bring more tasks than there is room for. So it
# waits on one, and this is how long a task on another may go unseen.
_BLOCK_MS = 200
_REVIEW_SECONDS = 1.0
_MOST_HOPS = 4


class Primaries:
    """A request is sent again only after a redirect."""

    def __init__(self, entry: Address, uses_tls: bool, dial: Callable[[Address], Line]) -> None:
        self._entry = entry
        self._uses_tls = uses_tls
        self._dial = dial
        # For each node, one for each queue that has waited there, and under None one for all else.
        self._lines: dict[tuple[Address, str | None], Line] = {}
        self._layout = Layout([], entry, uses_tls)
        # Redirects since the layout was read.
        self._moved: dict[int, Address] = {}
        # Nodes that are passed over until they answer again, so that they delay no other's tasks.
        self._down: dict[Address, redis.RedisError] = {}
        # By node and queue, the refusal that has been logged.
        self._refusals: dict[tuple[Address, str], str] = {}
        # By queue, where its last task came from.
        self._sources: dict[str, Address] = {}
        self._following: asyncio.Task[None] | None = None

    async def open(self) -> None:
        await self._read_layout(self._entry)
        self._following = asyncio.create_task(self._follow())

    async def close(self) -> None:
        if self._following and self._following.cancel():
            await asyncio.wait([self._following])
        await self._close_lines(keep=set())

    async def take(self, queue: str, words: tuple[Word, ...], wait: bool) -> list[Any]:
        """The first reply to that JOB TAKE that has tasks. Raises only if no primary will serve."""
        source = self._sources.get(queue)
        addresses = [primary.address for primary in self._layout.primaries]
        # The last source's turn comes last, or its backlog would starve the others.
        start = addresses.index(source) + 1 if source in addresses else 0
        served, cause = None, redis.RedisError("the cluster has no primary")
        for address in addresses[start:] + addresses[:start]:
            reply = self._down.get(address) or await self._take_from(address, queue, words)
            if isinstance(reply, redis.RedisError):
                cause = reply
            elif reply:
                return reply
            else:
                served = address
        if served is None:
            raise cause.with_traceback(None)
        if not wait:
            return []
        reply = await self._take_from(served, queue, (*words, "BLOCK", _BLOCK_MS), line=queue)
        return reply if isinstance(reply, list) else []

    async def about(self, name: bytes, words: tuple[Word, ...]) -> Any:
        """The reply of the node that has that job now."""
        slot = key_slot(name)
        address, is_asking = self._moved.get(slot) or self._layout.owner(slot), False
        for _ in range(_MOST_HOPS):
            if address is None:
                break
            if address in self._down:
                raise redis.ConnectionError(f"node {address} is down")
            try:
                return await self._request(address, words, is_asking=is_asking)
            except AskError as redirect:
                address = address.beside(*redirect.node_addr)
                is_asking = not isinstance(redirect, MovedError)
                if not is_asking:
                    self._moved[slot] = address
        raise redis.ConnectionError(f"no node serves hash slot {slot}")

    async def _take_from(
        self, address: Address, queue: str, words: tuple[Word, ...], line: str | None = None
    ) -> list[Any] | redis.RedisError:
        try:
            tasks: list[Any] = await self._request(address, words, line)
        except (redis.ResponseError, redis.BusyLoadingError) as error:
            is_demoted = isinstance(error, redis.ReadOnlyError) or "UNBLOCKED" in str(error)
            if not is_demoted and self._refusals.get((address, queue)) != str(error):
                self._refusals[address, queue] = str(error)
                log.warning("node %s gives no tasks of %s: %s", address, queue, error)
            return error
        except redis.RedisError as error:
            return error
        self._refusals.pop((address, queue), None)
        if tasks:
            self._sources[queue] = address
        return tasks

    async def _request(
        self,
        address: Address,
        words: tuple[Word, ...],
        line: str | None = None,
        is_asking: bool = False,
    ) -> Any:
        if (address, line) not in self._lines:
            self._lines[address, line] = self._dial(address)
        request = self._lines[address, line].request
        if is_asking:
            # Its failure shows in the next reply.
            request("ASKING").cancel()
        try:
            return await request(*words)
        except (redis.ConnectionError, redis.TimeoutError, redis.InvalidResponse) as error:
            if not isinstance(error, redis.BusyLoadingError):
                self._note_down(address, error)
            raise

    def _note_down(self, address: Address, cause: redis.RedisError) -> None:
        if address not in self._down and address in self._known():
            log.warning("node %s is down: %s", address, cause)
            self._down[address] = cause

    def _known(self) -> set[Address]:
        return {*self._layout.working, *(primary.address for primary in self._layout.primaries)}

    async def _follow(self) -> None:
        """Asks all the time, and each node in turn: a new primary sends no redirect."""
        probes: dict[Address, asyncio.Task[None]] = {}
        turn = 0
        try:
            while True:
                await asyncio.sleep(_REVIEW_SECONDS)
                probes = {address: probe for address, probe in probes.items() if not probe.done()}
                for address in self._down.keys() - probes.keys():
                    probes[address] = asyncio.create_task(self._probe(address))
                working = [address for address in self._layout.working if address not in self._down]
                turn += 1
                with suppress(redis.RedisError):
                    await self._read_layout(
                        working[turn % len(working)] if working else self._entry
                    )
                await self._close_lines(keep={self._entry, *self._known(), *self._moved.values()})
        finally:
            for probe in probes.values():
                probe.cancel()

    async def _probe(self, address: Address) -> None:
        with suppress(redis.RedisError):
            await self._request(address, ("HELLO",))
            if self._down.pop(address, None):
                log.warning("node %s is back", address)

    async def _read_layout(self, asked: Address) -> None:
        layout = Layout(await self._request(asked, ("CLUSTER", "SHARDS")), asked, self._uses_tls)
        if self._layout.has_slots and not layout.has_slots:
            return
        before, now = ([p.address for p in one.primaries] for one in (self._layout, layout))
        if now != before:
            level = logging.WARNING if before else logging.INFO
            log.log(level, "the primaries are %s", ", ".join(map(str, now)))
        self._layout, self._moved = layout, {}
        known = self._known()
        self._down = {address: cause for address, cause in self._down.items() if address in known}

    async def _close_lines(self, keep: set[Address]) -> None:
        unwanted = [self._lines.pop(key) for key in list(self._lines) if key[0] not in keep]
        await asyncio.gather(*(line.close() for line in unwanted))
