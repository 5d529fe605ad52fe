"""A way into and out of Lua that skips lupa. `direct.pyx` replaces this file when compiled.

lupa makes several tuples and a dict for each call of a Python function, which costs more than
a command does. The compiled twin puts values on Lua's stack itself, for the two crossings that
every script makes: its start, and `redis.call`. It leaves all rarer cases to the usual way.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

from keydbpy.scripting.host import Host


class Direct(Protocol):
    def start(
        self,
        slot: int,
        job_name: bytes | None,
        due: int,
        attempt: int,
        keys: Sequence[bytes],
        args: Sequence[bytes],
    ) -> object:
        """Like `entries.run` in Lua, to which the keys and arguments come as tables."""

    def memory_used(self) -> int:
        """By Lua's own count, to the kilobyte below."""

    def drop_spare_memory(self) -> None:
        """Free the blocks that are kept for Lua's next allocations."""


def connect(host: Host, open_library: Callable[[bytes, bytes], object]) -> Direct | None:
    """None when uncompiled, or if this build of lupa hides Lua's C functions.

    `open_library` is `entries.go_direct` in Lua. Keep the result for as long as the state.
    """
    return None
