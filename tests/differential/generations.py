"""Where this server follows one generation of peer, and so cannot match another."""

import re
from itertools import pairwise

_WITHOUT_OPTIONS = {b"HTTL", b"HPTTL", b"HEXPIRETIME", b"HPEXPIRETIME", b"HPERSIST", b"HGETDEL"}
_OPTIONS = {b"NX", b"XX", b"GT", b"LT", b"FNX", b"FXX", b"KEEPTTL", b"PERSIST"}
_TIMES = {b"EX", b"PX", b"EXAT", b"PXAT"}
_COMPARISONS = {b"IFEQ", b"IFNE", b"IFDEQ", b"IFDNE"}


def is_newer_form(args):
    """Whether Redis 7.2 refuses it, while a newer peer and this server take it."""
    words = _words(args)
    if words[0] == b"BITCOUNT":
        return len(words) == 3
    return (words[0] == b"XREAD" and b"+" in words) or (b"AGGREGATE", b"COUNT") in pairwise(words)


def differs_from_newer(args):
    """Whether Valkey 9 or Redis 8 is known to answer otherwise."""
    words = _words(args)
    if words[0] in (b"SET", b"MSETEX"):
        return _is_set_in_the_past(words) or _has_odd_comparison(words)
    if words[0] in _WITHOUT_OPTIONS:
        # Valkey 9.1.0 takes any word for FIELDS.
        return words[2:3] != [b"FIELDS"]
    if words[0].startswith(b"H") and b"FIELDS" in words:
        # Options after the fields are Redis's grammar, and the latest field deadline is 2^52.
        at = words.index(b"FIELDS")
        is_huge = any(word.isdigit() and int(word) > 2**52 for word in words[:at])
        # Valkey takes a key of that name for the keyword.
        return at == 1 or is_huge or not (_OPTIONS | _TIMES).isdisjoint(words[at:])
    if words[0].endswith(b"SCAN"):
        # Valkey takes only plain digits for a cursor.
        return not b"".join(words[2:3]).isdigit()
    if b"0X10" in words and words[0] in (b"GEOADD", b"GEOSEARCH", b"GEOSEARCHSTORE", b"ZADD"):
        # Valkey reads no hexadecimal as a double.
        return True
    # They look for the key last, and Redis 7.2 first.
    return words[0] == b"BITCOUNT" and not (
        len(words) == 3 and re.fullmatch(rb"-?[1-9]?[0-9]", words[2])
    )


def _is_set_in_the_past(words):
    """They then delete the key without the events of a write."""
    times = [time for word, time in pairwise(words) if word in (b"EXAT", b"PXAT")]
    return any(time.isdigit() and int(time) < 2**32 + 1_000_000 for time in times)


def _has_odd_comparison(words):
    """Redis takes a second condition, and answers twice to GET with a malformed digest."""
    found = [(word, operand) for word, operand in pairwise(words) if word in _COMPARISONS]
    if any(word.startswith(b"IFD") and len(operand) != 16 for word, operand in found):
        return b"GET" in words
    return len(found) > 1 or bool(found and {b"NX", b"XX"} & set(words))


def _words(args):
    return [arg.upper() if isinstance(arg, bytes) else b"" for arg in args]
