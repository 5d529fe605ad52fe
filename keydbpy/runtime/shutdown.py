"""Ending the server, by `SHUTDOWN` or by a signal."""

from collections.abc import Callable

import trio

from keydbpy.log import log
from keydbpy.protocol.replies import CommandError
from keydbpy.runtime.node import Node


class Shutdown:
    def __init__(self, node: Node) -> None:
        self._node = node

    def request(self, words: set[bytes], on_failure: Callable[[], object]) -> None:
        """From any thread. `words` are SHUTDOWN's options, in upper case."""

        async def attempt() -> None:
            try:
                for prepare in self._node.before_shutdown:
                    await trio.to_thread.run_sync(prepare, words, abandon_on_cancel=True)
            except CommandError as error:
                log.warning("Not shutting down: %s", error)
                on_failure()
            else:
                self._node.stop_requested.set()

        self._node.spawn(attempt)
