"""What can be run: scripts and functions, and the flags that they declare."""

import hashlib
import threading
from typing import Final
from weakref import WeakValueDictionary

from keydbpy.engine import flags as flag
from keydbpy.protocol.replies import CommandError, to_text
from keydbpy.scripting.source import has_shebang, shebang_words

NO_WRITES: Final = 1 << 0
ALLOW_OOM: Final = 1 << 1
ALLOW_STALE: Final = 1 << 2
NO_CLUSTER: Final = 1 << 3
ALLOW_CROSS_SLOT: Final = 1 << 4
# A script without a shebang: each of its commands meets the gates when it is called.
UNDECLARED: Final = 1 << 5
DECLARED_KEYS: Final = 1 << 6
FLAGS: Final = {
    b"no-writes": NO_WRITES,
    b"allow-oom": ALLOW_OOM,
    b"allow-stale": ALLOW_STALE,
    b"no-cluster": NO_CLUSTER,
    b"allow-cross-slot-keys": ALLOW_CROSS_SLOT,
    b"declared-keys": DECLARED_KEYS,
}


class Program:
    """`name` is what errors call it."""

    def __init__(self, name: bytes, flags: int) -> None:
        self.name: Final = name
        self.flags: Final = flags
        # Whether its source proves it confined. Threads may race to find out, and will agree.
        self.is_examined = False
        self.is_proven = False


class Script(Program):
    """Get one from `script_of`."""

    def __init__(self, source: bytes, sha: bytes) -> None:
        super().__init__(sha, declared_flags(source))
        self.source: Final = source
        self.sha: Final = sha


class Function(Program):
    def __init__(
        self, name: bytes, flags: int, description: bytes | None, library_code: bytes, slot: int
    ) -> None:
        super().__init__(name, flags)
        self.description: Final = description
        self.library_code: Final = library_code
        # Where the Lua state that loaded it keeps its callback.
        self.slot: Final = slot


# Guards _in_use. Nothing else is taken while it is held.
_mutex: Final = threading.Lock()
_in_use: Final[WeakValueDictionary[bytes, Script]] = WeakValueDictionary()


def script_of(source: bytes) -> Script:
    """The one object for this source, from any thread. It may not compile."""
    sha = sha1_hex(source)
    with _mutex:
        script = _in_use.get(sha)
        if script is None:
            script = _in_use[sha] = Script(source, sha)
    # SHA-1 collisions can be made, and a job must not run another's text.
    return script if script.source == source else Script(source, sha)


def sha1_hex(data: bytes) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest().encode()


def declared_flags(source: bytes) -> int:
    if not has_shebang(source):
        return UNDECLARED
    engine, *options = shebang_words(
        source, "ERR Invalid script shebang", "ERR Invalid engine in script shebang"
    )
    if engine != b"#!lua":
        raise CommandError(f"ERR Unexpected engine in script shebang: {to_text(engine)}")
    flags = 0
    for option in options:
        if not option.startswith(b"flags="):
            raise CommandError(f"ERR Unknown lua shebang option: {to_text(option)}")
        names = option.removeprefix(b"flags=")
        for name in names.split(b",") if names else ():
            if name not in FLAGS:
                raise CommandError(f"ERR Unexpected flag in script shebang: {to_text(name)}")
            flags |= FLAGS[name]
    return flags


def gate_flags(flags: int, read_only: bool) -> int:
    """The command flags by which the gates judge a program with these flags of its own."""
    if flags & UNDECLARED:
        return 0 if read_only else flag.MAY_REPLICATE
    stale = flag.STALE if flags & ALLOW_STALE else 0
    if flags & NO_WRITES:
        return stale
    return stale | flag.WRITE | (0 if flags & ALLOW_OOM else flag.DENYOOM)
