"""Writes that only newer servers have, said with Redis 7.2's commands.

A primary sends a write only if it took effect, so its conditions need no checking. Deadlines on
hash fields are not translated: `HSET` clears one there and keeps one here.
"""

from typing import Final

from keydbpy.protocol.numbers import try_integer

NAMES: Final = frozenset([b"SET", b"MSETEX", b"HGETDEL", b"HSETEX"])
_CONDITIONS: Final = frozenset([b"NX", b"XX", b"FNX", b"FXX"])


def translate(name: bytes, args: list[bytes]) -> list[list[bytes]]:
    """For a command in `NAMES` with three arguments or more. What is not understood stays."""
    if name == b"SET":
        return [args[:3] + _without_comparison(args[3:])]
    if name == b"MSETEX":
        return _one_set_for_each_key(args)
    if name == b"HGETDEL":
        return [[b"HDEL", args[1]] + args[4:]]
    return [_as_hset(args)]


def _one_set_for_each_key(args: list[bytes]) -> list[list[bytes]]:
    end = 2 + 2 * (try_integer(args[1]) or 0)
    if not 2 < end <= len(args):
        return [args]
    options = [option for option in args[end:] if option.upper() not in _CONDITIONS]
    return [[b"SET", args[at], args[at + 1]] + options for at in range(2, end, 2)]


def _as_hset(args: list[bytes]) -> list[bytes]:
    for at in range(2, len(args)):
        word = args[at].upper()
        if word == b"FIELDS":
            return [b"HSET", args[1]] + args[at + 2 :]
        if word != b"KEEPTTL" and word not in _CONDITIONS:
            break
    return args


def _without_comparison(options: list[bytes]) -> list[bytes]:
    for at in range(len(options)):
        if options[at].upper() == b"IFEQ":
            return options[:at] + options[at + 2 :]
    return options
