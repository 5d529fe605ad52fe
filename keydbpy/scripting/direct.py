"""A way into and out of Lua that skips lupa. `direct.pyx` replaces this file when compiled.

lupa makes several tuples and a dict for each call of a Python function, which costs more than
a command does. The compiled twin puts values on Lua's stack itself, for the two crossings that
every script makes: its start, and `redis.call`. It leaves all rarer cases to the usual way.
"""

from collections.abc import Callable, Sequence

from keydbpy.scripting.host import Host

# Like `entries.run` in Lua, to which the keys and arguments come as tables.
Start = Callable[[int, bytes | None, int, int, Sequence[bytes], Sequence[bytes]], object]


def connect(host: Host, open_library: Callable[[bytes, bytes], object]) -> Start | None:
    """None when uncompiled, or if this build of lupa hides Lua's C functions.

    `open_library` is `entries.go_direct` in Lua. Keep the result for as long as the state.
    """
    return None
