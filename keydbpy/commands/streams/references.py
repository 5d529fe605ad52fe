"""Deletions that mind the groups' references to entries.

KEEPREF leaves an entry pending wherever it is, DELREF makes it pending nowhere, and ACKED deletes
only what every group has read and acknowledged. The journal gets the outcome.
"""

from typing import Final

from keydbpy.commands.streams.ids import parse_id
from keydbpy.datatypes.streams.ids import format_id
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import DELETE, Keys
from keydbpy.protocol.numbers import INT64_MAX, format_integer, integer_between
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply

POLICIES: Final = frozenset([b"KEEPREF", b"DELREF", b"ACKED"])
POLICY_SYNTAX: Final = "[KEEPREF|DELREF|ACKED]"
IDS_SYNTAX: Final = "IDS numids id [id ...]"
# What a reply says of each id.
_MISSING, _DELETED, _STILL_REFERENCED = -1, 1, 2


@command(
    "xdelex", f"key {POLICY_SYNTAX} {IDS_SYNTAX}", -5, "write fast @stream", Keys(DELETE),
    about="Delete entries, and say what becomes of the groups' references to them.",
)  # fmt: skip
def xdelex(call: Call, args: list[bytes]) -> Reply:
    key = args[1]
    stream = call.typed(key, Stream)
    policy, texts = _policy_and_ids(args, 2)
    if stream is None:
        return [_MISSING] * len(texts)
    deleted: list[int] = []
    try:
        return [
            _delete(call, key, stream, entry_id, policy, deleted)
            for entry_id in list(map(parse_id, texts))
        ]
    finally:
        _report(call, key, deleted)


@command(
    "xackdel", f"key group {POLICY_SYNTAX} {IDS_SYNTAX}", -6, "write fast @stream",
    Keys("RW update delete"), about="Acknowledge pending entries and delete them.",
)  # fmt: skip
def xackdel(call: Call, args: list[bytes]) -> Reply:
    key, name = args[1], args[2]
    stream = call.typed(key, Stream)
    policy, texts = _policy_and_ids(args, 3)
    if stream is None or name not in stream.groups:
        return [_MISSING] * len(texts)
    deleted: list[int] = []
    results: list[int] = []
    try:
        for entry_id in list(map(parse_id, texts)):
            if _acknowledge(call, key, stream, name, [entry_id]):
                # An entry that was pending counts as deleted even if it was gone already.
                results.append(max(_delete(call, key, stream, entry_id, policy, deleted), _DELETED))
            else:
                results.append(_MISSING)
    finally:
        _report(call, key, deleted)
    return results


def choose_to_trim(stream: Stream, policy: bytes, keep: int, below: int, limit: int) -> list[int]:
    """The ids to remove, while over `keep` entries are left and ids are `below` one.

    As in Redis, `limit` counts whole nodes, and the first node that could not go whole is the last.
    """
    if policy == b"ACKED":
        below = min([below, *(group.last_id + 1 for group in stream.groups.values())])
    chosen: list[int] = []
    excess = stream.length() - keep
    for node in stream.nodes():
        if len(chosen) >= excess or len(chosen) + node.length > limit:
            break
        is_last = len(chosen) + node.length > excess
        for entry_id, _ in stream.between(node.base(), node.top_id(), node.length):
            if len(chosen) >= excess or entry_id >= below:
                return chosen
            if policy != b"ACKED" or not _is_referenced(stream, entry_id):
                chosen.append(entry_id)
        if is_last:
            break
    return chosen


def trim(call: Call, key: bytes, stream: Stream, policy: bytes, chosen: list[int]) -> None:
    """Remove and journal what `choose_to_trim` gave."""
    if policy == b"DELREF":
        _drop_references(call, key, stream, chosen)
    if stream.count_below(chosen[-1], len(chosen), False) < len(chosen):
        stream.trim(len(chosen), False)
        call.record([b"XTRIM", key, b"MAXLEN", b"=", format_integer(stream.length())])
        return
    # It passes over entries, which no older command can do without marking a deletion.
    marked = stream.max_deleted_id
    for entry_id in chosen:
        stream.delete(entry_id)
    stream.max_deleted_id = marked
    call.record([b"XTRIM", key, b"MINID", b"=", format_id(chosen[-1] + 1), b"ACKED"])


def _delete(
    call: Call, key: bytes, stream: Stream, entry_id: int, policy: bytes, deleted: list[int]
) -> int:
    if policy == b"ACKED" and _is_referenced(stream, entry_id):
        return _STILL_REFERENCED
    if policy == b"DELREF":
        _drop_references(call, key, stream, [entry_id])
    if not stream.delete(entry_id):
        return _MISSING
    deleted.append(entry_id)
    return _DELETED


def _report(call: Call, key: bytes, deleted: list[int]) -> None:
    if deleted:
        call.changed(key, events.STREAM, b"xdel")
        call.record([b"XDEL", key, *map(format_id, deleted)])


def _is_referenced(stream: Stream, entry_id: int) -> bool:
    return any(
        group.last_id < entry_id or group.pending.get(entry_id) is not None
        for group in stream.groups.values()
    )


def _drop_references(call: Call, key: bytes, stream: Stream, ids: list[int]) -> None:
    for name in stream.groups:
        _acknowledge(call, key, stream, name, ids)


def _acknowledge(call: Call, key: bytes, stream: Stream, name: bytes, ids: list[int]) -> bool:
    group = stream.groups[name]
    done = [format_id(entry_id) for entry_id in ids if group.acknowledge(entry_id)]
    if done:
        call.count_change(len(done))
        call.record([b"XACK", key, name, *done])
    return bool(done)


def _policy_and_ids(args: list[bytes], position: int) -> tuple[bytes, list[bytes]]:
    policy = b""
    ids: list[bytes] = []
    while position < len(args):
        word = args[position].upper()
        position += 1
        if word in POLICIES and not policy:
            policy = word
        elif word == b"IDS" and position < len(args):
            error = "ERR Number of IDs must be a positive integer"
            end = position + 1 + integer_between(args[position], 1, INT64_MAX, error)
            if end > len(args):
                raise CommandError("ERR The `numids` parameter must match the number of arguments")
            ids, position = args[position + 1 : end], end
        else:
            raise CommandError(SYNTAX_ERROR)
    if not ids:
        raise CommandError("ERR IDS option is required")
    return policy, ids
