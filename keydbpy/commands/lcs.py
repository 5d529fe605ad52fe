"""`LCS`, which compares two strings."""

from typing import Final

from keydbpy.config.settings.network import PROTO_MAX_BULK_LEN
from keydbpy.datatypes.subsequence import common_runs
from keydbpy.datatypes.value import Value
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, Keys
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, MapReply, Reply

MAX_LCS_LENGTH: Final = 2**20
# What Redis needs for each pair of bytes. The same inputs are refused here, to bound the time.
_CELL_BYTES: Final = 4


@command(
    "lcs", "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]", -3, "readonly @string",
    Keys(READ, 1, 2), about="Find the longest subsequence that two strings share.",
)  # fmt: skip
def lcs(call: Call, args: list[bytes]) -> Reply:
    first = _string(call, args[1])
    second = _string(call, args[2])
    switches, shortest = _options(args)
    cells = (len(first) + 1) * (len(second) + 1)
    if cells * _CELL_BYTES > call.config[PROTO_MAX_BULK_LEN]:
        raise CommandError(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len"
        )
    if max(len(first), len(second)) > MAX_LCS_LENGTH:
        raise CommandError(f"ERR String too long for LCS: the limit is {MAX_LCS_LENGTH} bytes")
    runs = common_runs(first, second)
    common = b"".join([first[start : start + length] for start, _, length in reversed(runs)])
    if b"IDX" not in switches:
        return len(common) if b"LEN" in switches else common
    matches: list[Reply] = []
    for here, there, length in runs:
        if length >= shortest:
            match: list[Reply] = [[here, here + length - 1], [there, there + length - 1]]
            matches.append(match + [length] if b"WITHMATCHLEN" in switches else match)
    return MapReply([b"matches", matches, b"len", len(common)])


def _string(call: Call, key: bytes) -> bytes:
    value = call.get(key)
    if isinstance(value, Value):
        raise CommandError("ERR The specified keys must contain string values")
    return bytes(value) if isinstance(value, (bytes, bytearray)) else b""


def _options(args: list[bytes]) -> tuple[set[bytes], int]:
    switches: set[bytes] = set()
    shortest = 0
    position = 3
    while position < len(args):
        word = args[position].upper()
        position += 1
        if word in (b"LEN", b"IDX", b"WITHMATCHLEN"):
            switches.add(word)
        elif word == b"MINMATCHLEN" and position < len(args):
            shortest = integer(args[position])
            position += 1
        else:
            raise CommandError(SYNTAX_ERROR)
    if b"LEN" in switches and b"IDX" in switches:
        raise CommandError("ERR If you want both the length and indexes, please just use IDX.")
    return switches, shortest
