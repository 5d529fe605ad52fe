"""A command's flags, as bits and by the names that its declaration and `COMMAND` use."""

from typing import Final

WRITE: Final = 1 << 0
READONLY: Final = 1 << 1
DENYOOM: Final = 1 << 2
ADMIN: Final = 1 << 3
PUBSUB: Final = 1 << 4
NOSCRIPT: Final = 1 << 5
BLOCKING: Final = 1 << 6
LOADING: Final = 1 << 7
STALE: Final = 1 << 8
SKIP_MONITOR: Final = 1 << 9
SKIP_SLOWLOG: Final = 1 << 10
FAST: Final = 1 << 11
NO_AUTH: Final = 1 << 12
NO_MANDATORY_KEYS: Final = 1 << 13
NO_ASYNC_LOADING: Final = 1 << 14
NO_MULTI: Final = 1 << 15
ALLOW_BUSY: Final = 1 << 16
# Not a write, but it can add to the journal, so a write pause holds it back.
MAY_REPLICATE: Final = 1 << 17
# Runs with every lock held, so it may touch keys that it does not declare.
EXCLUSIVE: Final = 1 << 18
# Runs at once inside MULTI.
UNQUEUED: Final = 1 << 19
# Allowed on a RESP2 connection that has subscriptions.
WHILE_SUBSCRIBED: Final = 1 << 20
# Means something only to a cluster.
ASKING: Final = 1 << 21
# EXEC: its keys and locks are those of the transaction.
RUNS_QUEUED: Final = 1 << 22
# A write that names no key, and locks the stripes of those that it finds.
FINDS_KEYS: Final = 1 << 23
MODULE: Final = 1 << 24
# A client that is suspended in such a command waits for data, and may be unblocked.
WAITS_FOR_DATA: Final = BLOCKING | MODULE

# As Redis names them, in its order.
PUBLIC: Final = {
    "write": WRITE,
    "readonly": READONLY,
    "denyoom": DENYOOM,
    "module": MODULE,
    "admin": ADMIN,
    "pubsub": PUBSUB,
    "noscript": NOSCRIPT,
    "blocking": BLOCKING,
    "loading": LOADING,
    "stale": STALE,
    "skip_monitor": SKIP_MONITOR,
    "skip_slowlog": SKIP_SLOWLOG,
    "asking": ASKING,
    "fast": FAST,
    "no_auth": NO_AUTH,
    "no_mandatory_keys": NO_MANDATORY_KEYS,
    "no_async_loading": NO_ASYNC_LOADING,
    "no_multi": NO_MULTI,
    "allow_busy": ALLOW_BUSY,
}
BY_NAME: Final = PUBLIC | {
    "may_replicate": MAY_REPLICATE,
    "exclusive": EXCLUSIVE,
    "runs_queued": RUNS_QUEUED,
    "finds_keys": FINDS_KEYS,
    "unqueued": UNQUEUED,
    "while_subscribed": WHILE_SUBSCRIBED,
}


def implied_categories(flags: int) -> set[str]:
    """The ACL categories that follow from flags."""
    implied = {"fast" if flags & FAST else "slow"}
    for flag, categories in (
        (WRITE, "write"),
        (READONLY, "read"),
        (ADMIN, "admin dangerous"),
        (PUBSUB, "pubsub"),
        (BLOCKING, "blocking"),
    ):
        if flags & flag:
            implied.update(categories.split())
    return implied
