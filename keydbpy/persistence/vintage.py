"""Which generation of server wrote the records that a client replays."""


class Vintage:
    """An extension of that client.

    The same `XCLAIM` of a deleted entry says, from Redis 7 on, that it is no longer pending, and
    before that and in KeyDB that it has a new owner.
    """

    def __init__(self) -> None:
        self.before_redis_7 = False


def is_from_before_redis_7(aux: dict[bytes, bytes]) -> bool:
    """Given the aux fields of a snapshot."""
    return aux.get(b"redis-ver", b"").partition(b".")[0] in (b"5", b"6")
