"""The AOF and snapshots."""

import re

from keydbpy.config.setting import INT32_MAX, Setting, boolean, choice, declare, integer, memory

# (seconds, changes)
SaveRules = tuple[tuple[int, int], ...]


def _parse_save_rules(value: str) -> SaveRules:
    words = value.split()
    if len(words) % 2 or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
        raise ValueError("Invalid save parameters")
    rules = tuple(zip(map(int, words[::2]), map(int, words[1::2]), strict=True))
    if any(seconds < 1 for seconds, _ in rules):
        raise ValueError("Invalid save parameters")
    return rules


def _render_save_rules(rules: SaveRules) -> str:
    return " ".join(f"{seconds} {changes}" for seconds, changes in rules)


def _file_name(name: str, default: str, about: str, mutable: bool = False) -> Setting[str]:
    def parse(value: str) -> str:
        if value in ("", ".", "..") or re.search(r"[/\\\0]", value):
            raise ValueError(f"{name} can't be a path, just a filename")
        return value

    return declare(name, default, about, parse, str, mutable=mutable, protected=mutable)


APPENDONLY = boolean("appendonly", True, "Record every write in the AOF.")
APPENDFSYNC = choice(
    "appendfsync", "everysec", "When the AOF is forced to disk.", ("everysec", "always", "no")
)
APPENDFILENAME = _file_name("appendfilename", "appendonly.aof", "What the AOF's files start with.")
APPENDDIRNAME = _file_name("appenddirname", "appendonlydir", "The AOF's folder, inside `dir`.")
AOF_LOAD_TRUNCATED = boolean(
    "aof-load-truncated", True, "Cut a torn tail off the AOF at start, rather than stop."
)
AOF_SKIP_FAILED_RECORDS = boolean(
    "aof-skip-failed-records",
    False,
    "Log a record of the AOF that fails at start and go on without it, rather than stop.",
)
AUTO_AOF_REWRITE_PERCENTAGE = integer(
    "auto-aof-rewrite-percentage",
    100,
    "Rewrite the AOF when it has grown by this much since the last rewrite. 0 means never.",
    high=INT32_MAX,
)
AUTO_AOF_REWRITE_MIN_SIZE = memory(
    "auto-aof-rewrite-min-size", 64 * 2**20, "No automatic rewrite of an AOF under this size."
)
SAVE = declare(
    "save",
    _parse_save_rules("3600 1 300 100 60 10000"),
    "Pairs of seconds and changes: save a snapshot when both are reached. Empty means never.",
    _parse_save_rules,
    _render_save_rules,
    many_words=True,
    repeatable=True,
)
DBFILENAME = _file_name("dbfilename", "dump.rdb", "The snapshot's file, inside `dir`.", True)
STOP_WRITES_ON_BGSAVE_ERROR = boolean(
    "stop-writes-on-bgsave-error",
    True,
    "Refuse writes after a failed snapshot or AOF rewrite, until one succeeds.",
)
RDB_STREAM_DELETIONS = boolean(
    "rdb-stream-deletions",
    True,
    "Save a stream that has had an `XDEL` so that Redis 7 and Valkey see its counters. "
    "KeyDB and older Redis cannot load that.",
)
