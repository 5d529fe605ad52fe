"""What a Redis, Valkey or KeyDB could not copy from this server.

Redis skips a command that it does not know, with the whole transaction around it, and goes on
as if nothing had happened. So it is refused, or dropped before it gets such a record. Redis does
not say which version it is, so each is taken for the oldest that loads our snapshots: 7.0.
"""

from collections.abc import Callable

from keydbpy.keyspace.keyspace import Keyspace
from keydbpy.log import shown
from keydbpy.persistence.rdb.payload import is_beyond_redis, is_too_new_for_replicas
from keydbpy.protocol.numbers import try_integer
from keydbpy.protocol.parser import ProtocolError
from keydbpy.replication.applier import stream_parser

TOO_OLD = "KeyDB lacks commands of Redis 7 that this server's stream may hold"

# All that Redis 7.0 may be sent. A relayed stream can hold anything that its source has.
REDIS_7_RECORDS = frozenset(
    b"""
    SELECT MULTI EXEC PING REPLCONF PUBLISH SPUBLISH EVAL EVALSHA SCRIPT FUNCTION
    COPY DEL EXPIRE EXPIREAT FLUSHALL FLUSHDB MOVE PERSIST PEXPIRE PEXPIREAT RENAME RENAMENX
    RESTORE RESTORE-ASKING SORT SWAPDB UNLINK
    APPEND DECR DECRBY GETDEL GETEX GETSET INCR INCRBY INCRBYFLOAT MSET MSETNX PSETEX SET SETEX
    SETNX SETRANGE BITFIELD BITOP SETBIT PFADD PFCOUNT PFDEBUG PFMERGE
    HDEL HINCRBY HINCRBYFLOAT HMSET HSET HSETNX
    LINSERT LMOVE LMPOP LPOP LPUSH LPUSHX LREM LSET LTRIM RPOP RPOPLPUSH RPUSH RPUSHX
    BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN
    SADD SDIFFSTORE SINTERSTORE SMOVE SPOP SREM SUNIONSTORE
    ZADD ZDIFFSTORE ZINCRBY ZINTERSTORE ZMPOP ZPOPMAX ZPOPMIN ZRANGESTORE ZREM ZREMRANGEBYLEX
    ZREMRANGEBYRANK ZREMRANGEBYSCORE ZUNIONSTORE
    GEOADD GEORADIUS GEORADIUSBYMEMBER GEOSEARCHSTORE
    XACK XADD XAUTOCLAIM XCLAIM XDEL XGROUP XSETID XTRIM
    """.split()
)


def obstacle_at(keyspace: Keyspace) -> str | None:
    """Why the data cannot be copied as it is now. Call it with every lock held."""
    tables = [table for stripe in keyspace.stripes for table in stripe.tables]
    if any(table.job_count for table in tables):
        return "this server holds scheduled jobs, which only keydbpy can replicate"
    if any(table.member_deadline_count for table in tables):
        return "this server holds deadlines of members or fields, which only keydbpy can replicate"
    return None


def obstacle_in(records: bytes) -> str | None:
    """Why these bytes cannot be passed on. A replica's offset may put their start anywhere."""
    parser = stream_parser()
    parser.feed(records)
    try:
        while (args := parser.next()) is not None:
            name = args[0].upper()
            if name not in REDIS_7_RECORDS:
                return f"it is not keydbpy, and may lack {shown(name)}"
            if name in _SUITS_REDIS_7 and len(args) > 2 and not _SUITS_REDIS_7[name](args):
                return f"it is not keydbpy, and may lack this form of {shown(name)}"
    except ProtocolError:
        return "its offset is inside a record"
    return None


def _has_only(options: list[bytes], known: bytes) -> bool:
    """Numbers and stream ids are the options' values."""
    return all(word.upper() in known.split() or not word[:1].isalpha() for word in options)


def _set_suits(args: list[bytes]) -> bool:
    return _has_only(args[3:], b"NX XX GET EX PX EXAT PXAT KEEPTTL")


def _xadd_suits(args: list[bytes]) -> bool:
    """The options end at the entry's id."""
    lengths = {b"NOMKSTREAM": 1, b"MAXLEN": 2, b"MINID": 2, b"LIMIT": 2}
    position = 2
    while position + 1 < len(args) and args[position][:1].isalpha():
        if args[position].upper() not in lengths:
            return False
        position += lengths[args[position].upper()] + (args[position + 1] in (b"=", b"~"))
    return True


def _combination_suits(args: list[bytes]) -> bool:
    options = args[3 + (try_integer(args[2]) or 0) :]
    return _has_only(options, b"WEIGHTS AGGREGATE SUM MIN MAX INF")


def _geosearchstore_suits(args: list[bytes]) -> bool:
    words = [word.upper() for word in args[3:]]
    if b"FROMMEMBER" in words:
        start = words.index(b"FROMMEMBER")
        del words[start : start + 2]
    return _has_only(words, b"FROMLONLAT BYRADIUS BYBOX M KM FT MI ASC DESC COUNT ANY STOREDIST")


def _restore_suits(args: list[bytes]) -> bool:
    return len(args) > 3 and not is_beyond_redis(args[3])


# The commands that have gained forms since, here or in another server.
_SUITS_REDIS_7: dict[bytes, Callable[[list[bytes]], bool]] = {
    b"SET": _set_suits,
    b"PERSIST": lambda args: len(args) == 2,
    b"BITOP": lambda args: args[1].upper() in (b"AND", b"OR", b"XOR", b"NOT"),
    b"XADD": _xadd_suits,
    b"XTRIM": lambda args: _has_only(args[2:], b"MAXLEN MINID LIMIT"),
    b"ZUNIONSTORE": _combination_suits,
    b"ZINTERSTORE": _combination_suits,
    b"GEOSEARCHSTORE": _geosearchstore_suits,
    b"RESTORE": _restore_suits,
    b"RESTORE-ASKING": _restore_suits,
    b"FUNCTION": lambda args: args[1].upper() != b"RESTORE" or not is_too_new_for_replicas(args[2]),
}
