"""Turns a command's `syntax` into the tree of arguments that `COMMAND DOCS` gives.

The notation is redis.io's: `[optional]`, `<one | of>`, `TOKEN value`, and `x [x ...]`.
"""

import re
from collections import deque
from dataclasses import dataclass, field, replace

_PIECE = re.compile(r"[\[\]<>|]|[^\s\[\]<>|]+")
# Words that are joined by bare bars, as in `AGGREGATE SUM|MIN|MAX`.
_RUN = re.compile(r"[^\s\[\]<>|]+(?:\|[^\s\[\]<>|]+)+")
_CLOSERS = {"[": "]", "<": ">"}
_MORE = "..."


@dataclass(frozen=True)
class Argument:
    name: str
    # "string", "pure-token", "oneof" or "block".
    type: str
    token: str = ""
    optional: bool = False
    multiple: bool = False
    multiple_token: bool = False
    parts: list["Argument"] = field(default_factory=list)


def parse(syntax: str) -> list[Argument]:
    """Raises `ValueError` if its brackets do not match."""
    pieces = deque(_PIECE.findall(_RUN.sub(_bracket_run, syntax)))
    arguments = _alternatives(pieces)
    if pieces:
        raise ValueError(f"unmatched {pieces[0]} in {syntax}")
    return _attach_tokens(arguments)


def _bracket_run(run: re.Match[str]) -> str:
    """In `EX seconds|PX ms` the bar parts two phrases, which the change of case gives away."""
    alike = len({_is_token(word) for word in run[0].split("|")}) == 1
    return f"<{run[0]}>" if alike else run[0]


def _is_token(word: str) -> bool:
    return not any(letter.islower() for letter in word)


def _alternatives(pieces: deque[str]) -> list[Argument]:
    choices = [_sequence(pieces)]
    while pieces and pieces[0] == "|":
        pieces.popleft()
        choices.append(_sequence(pieces))
    if len(choices) == 1:
        return choices[0]
    parts = [_as_one(choice) for choice in choices]
    return [Argument("-or-".join(part.name for part in parts), "oneof", parts=parts)]


def _sequence(pieces: deque[str]) -> list[Argument]:
    items: list[Argument] = []
    while pieces and pieces[0] not in ("]", ">", "|"):
        piece = pieces.popleft()
        if piece in _CLOSERS:
            group = _alternatives(pieces)
            if not group or not pieces or pieces.popleft() != _CLOSERS[piece]:
                raise ValueError(f"unmatched {piece}")
            _add_group(items, group, optional=piece == "[")
        elif _is_token(piece):
            items.append(Argument(piece.lower(), "pure-token", token=piece))
        else:
            items.append(Argument(piece, "string"))
    return items


def _add_group(items: list[Argument], group: list[Argument], optional: bool) -> None:
    if group[-1].token != _MORE:
        items.append(replace(_as_one(group), optional=optional))
        return
    repeated = group[:-1] or items[-1:]
    one = _as_one(repeated)
    one = replace(one, multiple=True, multiple_token=bool(one.token))
    if items[-len(repeated) :] == repeated:
        items[-len(repeated) :] = [one]
    else:
        items.append(replace(one, optional=optional))


def _as_one(items: list[Argument]) -> Argument:
    if len(items) == 1:
        return items[0]
    first, *rest = items
    if _is_plain_token(first) and len(rest) > 1:
        return Argument(first.name, "block", token=first.token, parts=_attach_tokens(rest))
    parts = _attach_tokens(items)
    return parts[0] if len(parts) == 1 else Argument(parts[0].name, "block", parts=parts)


def _attach_tokens(items: list[Argument]) -> list[Argument]:
    """`EX` followed by `seconds` is one argument."""
    joined: list[Argument] = []
    for item in items:
        if joined and _is_plain_token(joined[-1]) and not (item.token or item.optional):
            item = replace(item, token=joined.pop().token)
        joined.append(item)
    return joined


def _is_plain_token(item: Argument) -> bool:
    return item.type == "pure-token" and not (item.optional or item.multiple)
