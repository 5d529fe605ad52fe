"""The messages of a channel that each node of a cluster has to itself."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import redis

from keydbpy.cli.clustered import ClusterRemote
from keydbpy.cli.nodes import Nodes, is_outage
from keydbpy.cli.output import visible
from keydbpy.cli.remote import Remote
from keydbpy.cluster.layout import Address

_REVIEW_SECONDS = 1.0
_IDLE_SECONDS = 0.02


def messages(remote: Remote, channel: str) -> Iterator[bytes]:
    if isinstance(remote, ClusterRemote):
        yield from _Listener(remote.nodes, channel).messages()
        return
    with remote.client.pubsub(ignore_subscribe_messages=True) as subscription:
        subscription.subscribe(channel)
        while True:
            if message := subscription.get_message(timeout=1):
                yield message["data"]


class _Listener:
    """It listens to replicas too, so as to hear one's first runs after its promotion."""

    def __init__(self, nodes: Nodes, channel: str) -> None:
        self._nodes = nodes
        self._channel = channel
        self._subscriptions: dict[Address, Any] = {}
        self._down: set[Address] = set()

    def messages(self) -> Iterator[bytes]:
        layout = self._nodes.layout()
        while True:
            wanted = [*layout.working, *(primary.address for primary in layout.primaries)]
            for address in self._subscriptions.keys() - wanted:
                self._lose(address, redis.ConnectionError(f"node {address} has failed or left"))
            for address in wanted:
                self._subscribe(address)
            review = time.monotonic() + _REVIEW_SECONDS
            while time.monotonic() < review:
                heard = [data for at in list(self._subscriptions) if (data := self._next_from(at))]
                yield from heard
                if not heard:
                    time.sleep(_IDLE_SECONDS)
            with suppress(redis.RedisError):
                layout = self._nodes.layout()

    def _subscribe(self, address: Address) -> None:
        try:
            with self._nodes.reaching(address, only_reads=True) as client:
                if address in self._subscriptions:
                    return
                self._subscriptions[address] = client.pubsub()
                self._subscriptions[address].subscribe(self._channel)
        except redis.RedisError as error:
            self._lose(address, error)

    def _next_from(self, address: Address) -> bytes | None:
        try:
            with self._nodes.reaching(address, only_reads=True):
                message = self._subscriptions[address].get_message()
        except redis.RedisError as error:
            self._lose(address, error)
            return None
        if message and address in self._down:
            self._down.remove(address)
            print(f"keydbpy: node {visible(str(address))} is back", file=sys.stderr)
        return message["data"] if message and message["type"] == "message" else None

    def _lose(self, address: Address, error: redis.RedisError) -> None:
        if not is_outage(error):
            raise error
        if subscription := self._subscriptions.pop(address, None):
            subscription.close()
        if address not in self._down:
            self._down.add(address)
            print(f"keydbpy: {visible(str(error))}", file=sys.stderr)
