"""The scripts that EVALSHA can find."""

from collections import OrderedDict
from typing import Final

from keydbpy.protocol.replies import CommandError
from keydbpy.scripting.programs import Script
from shards.native import Lock

_OVERHEAD: Final = 400


class ScriptCache:
    """`_mutex` guards changes, and nothing is taken under it. Reading needs no lock.

    To stay within `limit` it drops the oldest scripts that only EVAL has brought. Those from
    SCRIPT LOAD are pinned, because clients count on them.
    """

    def __init__(self) -> None:
        self.limit = 0
        self.size = 0
        self.evictions = 0
        self.scripts: Final[dict[bytes, Script]] = {}
        self._unpinned: Final[OrderedDict[bytes, Script]] = OrderedDict()
        self._pinned_size = 0
        self._mutex: Final = Lock()

    def offer(self, script: Script) -> None:
        """Keep the script if room can be made."""
        if script.sha not in self.scripts:
            with self._mutex:
                if script.sha not in self.scripts and self._can_hold(script):
                    self._add(script)
                    self._unpinned[script.sha] = script

    def pin(self, script: Script) -> None:
        with self._mutex:
            self._pin(script)

    def clear(self) -> None:
        with self._mutex:
            self.scripts.clear()
            self._unpinned.clear()
            self.size = self._pinned_size = 0

    def _pin(self, script: Script) -> None:
        if script.sha in self.scripts:
            if self._unpinned.pop(script.sha, None) is None:
                return
        elif self._can_hold(script):
            self._add(script)
        else:
            raise CommandError(
                "ERR The script cache is full: use SCRIPT FLUSH, or raise script-cache-limit"
            )
        self._pinned_size += footprint(script)

    def _can_hold(self, script: Script) -> bool:
        return self._pinned_size + footprint(script) <= self.limit

    def _add(self, script: Script) -> None:
        self.size += footprint(script)
        while self.size > self.limit:
            sha, oldest = self._unpinned.popitem(last=False)
            del self.scripts[sha]
            self.size -= footprint(oldest)
            self.evictions += 1
        self.scripts[script.sha] = script


def footprint(script: Script) -> int:
    return len(script.source) + _OVERHEAD
