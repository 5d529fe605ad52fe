"""Commands and ACL categories that other servers have, and that this one leaves out on purpose.

A request for one is told why, and an ACL rule may name one.
"""

from typing import Final

_NAMES_BY_REASON: Final = {
    "there are no arrays": """
        arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget
        armset arnext arop arring arscan arseek arset""",
    "there are no vector sets": """
        vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr
        vsim""",
    "use SCAN on each primary": "clusterscan",
    "slots move key by key, never atomically": "trimslots",
    "it serves Redis's own tests": "pfdebug pfselftest",
    "use INCRBY and EXPIRE in a transaction": "increx",
    "keys are not profiled; see OBJECT FREQ": "hotkeys",
    "it is newer than Redis 8.8": "backup blmovem himport lmovem sdiffcard sunioncard",
    "there is no active replication": "keydb.mvccrestore lfence replping rreplay",
    "there are no nested hashes": "keydb.nhget keydb.nhset",
    "use DEL": "expdel",
    "use LCS": "stralgo",
}
_REASONS: Final = {
    name: reason for reason, names in _NAMES_BY_REASON.items() for name in names.split()
}
# Those that Redis 8 and Valkey's bundle ship with. Their commands are named like `bf.add`.
_MODULES: Final = frozenset(["bf", "cf", "cms", "ft", "_ft", "tdigest", "topk", "ts"])
CATEGORIES: Final = frozenset([
    "array", "bloom", "cms", "cuckoo", "replication", "search", "tdigest", "timeseries",
    "topk", "vectorset",
])  # fmt: skip


def why_absent(name: str) -> str | None:
    """Given a name in lower case, with or without a `|subcommand`."""
    module, dot, _ = name.partition(".")
    if dot and module in _MODULES:
        return "it is a module's, and that module is not loaded"
    return _REASONS.get(name.partition("|")[0])
