"""What the server records about itself, and what it tells its clients."""

import re

from keydbpy.config.setting import amount, boolean, choice, declare, integer

# In the order in which Redis prints them. `A` stands for all of the first group.
ALL_CLASSES = "g$lshzxetd"
_OTHER_LETTERS = "nKEm"
_MAX_PERCENTILES = 32


def _parse_events(letters: str) -> str:
    chosen = set(letters.replace("A", ALL_CLASSES))
    if not chosen <= set(ALL_CLASSES + _OTHER_LETTERS):
        raise ValueError("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")
    return "".join(letter for letter in ALL_CLASSES + _OTHER_LETTERS if letter in chosen)


def _parse_percentiles(words: str) -> tuple[float, ...]:
    try:
        percentiles = tuple(float(word) for word in words.split())
    except ValueError:
        raise ValueError("Invalid latency-tracking-info-percentiles parameters") from None
    if not all(0 <= percentile <= 100 for percentile in percentiles):
        raise ValueError(
            "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]"
        )
    if len(percentiles) > _MAX_PERCENTILES:
        raise ValueError(f"there can be {_MAX_PERCENTILES} percentiles at most")
    return percentiles


def _parse_version(version: str) -> str:
    if not re.fullmatch(r"([0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3})?", version):
        raise ValueError("argument must be empty, or a version such as 9.1.0")
    return version


def _parse_zone(zone: str) -> str:
    if not zone.isprintable():
        raise ValueError("argument must be printable text")
    return zone


NOTIFY_KEYSPACE_EVENTS = declare(
    "notify-keyspace-events",
    "",
    "Which keyspace events to publish, in Redis's letters, such as `KEA`.",
    _parse_events,
    lambda letters: letters.replace(ALL_CLASSES, "A"),
)
TRACKING_TABLE_MAX_KEYS = integer(
    "tracking-table-max-keys",
    1_000_000,
    "The most keys remembered for client-side caches. 0 means no limit.",
)
SLOWLOG_LOG_SLOWER_THAN = integer(
    "slowlog-log-slower-than",
    10_000,
    "Microseconds from which a command or job enters the slow log. -1 turns it off.",
    low=-1,
    aliases=("commandlog-execution-slower-than",),
)
SLOWLOG_MAX_LEN = integer(
    "slowlog-max-len",
    128,
    "How many entries the slow log keeps.",
    aliases=("commandlog-slow-execution-max-len",),
)
LARGE_REQUEST_BYTES = amount(
    "commandlog-request-larger-than",
    2**20,
    "Bytes above which a request enters `COMMANDLOG`. -1 turns that off.",
    low=-1,
)
LARGE_REQUEST_MAX_LEN = integer(
    "commandlog-large-request-max-len", 128, "How many large requests `COMMANDLOG` keeps."
)
LARGE_REPLY_BYTES = amount(
    "commandlog-reply-larger-than",
    2**20,
    "Bytes of reply above which a command enters `COMMANDLOG`. -1 turns that off.",
    low=-1,
)
LARGE_REPLY_MAX_LEN = integer(
    "commandlog-large-reply-max-len", 128, "How many large replies `COMMANDLOG` keeps."
)
VALKEY_VERSION = declare(
    "valkey-version",
    "",
    "Shown in `INFO` as `valkey_version`, for clients that choose their commands by it.",
    _parse_version,
    str,
)
AVAILABILITY_ZONE = declare(
    "availability-zone",
    "",
    "Shown in `HELLO` and `INFO`, for clients to pick by.",
    _parse_zone,
    str,
)
IMPORT_MODE = boolean(
    "import-mode", False, "Expire and evict nothing, and run no job, while a tool copies data here."
)
LATENCY_MONITOR_THRESHOLD = integer(
    "latency-monitor-threshold", 0, "Milliseconds from which `LATENCY` notes a spike. 0 is off."
)
LATENCY_TRACKING = boolean("latency-tracking", True, "Show percentiles in `INFO latencystats`.")
LATENCY_PERCENTILES = declare(
    "latency-tracking-info-percentiles",
    _parse_percentiles("50 99 99.9"),
    "The percentiles that `INFO latencystats` shows.",
    _parse_percentiles,
    lambda percentiles: " ".join(f"{percentile:g}" for percentile in percentiles),
    many_words=True,
)
ENABLE_DEBUG_COMMAND = choice(
    "enable-debug-command",
    "no",
    "Who may use `DEBUG`; `local` is this machine.",
    ("no", "yes", "local"),
    mutable=False,
)
