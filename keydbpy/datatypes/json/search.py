"""Follows parsed paths through one document, within a budget."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from keydbpy.datatypes.json.errors import PATH_TOO_COSTLY
from keydbpy.datatypes.json.limits import BASE_BUDGET, PASSES, VISIT_COST
from keydbpy.datatypes.json.scanner import Span
from keydbpy.protocol.replies import CommandError


class Step:
    """A part of a path. It never changes, so threads share it."""

    # After a step that can find several values, a dead end is no longer an error.
    branches = True
    descends = False

    def take(self, search: Search, span: Span) -> list[Span]:
        """The values that it leads to from this one, which the caller pays for."""
        raise NotImplementedError

    def objection(self, search: Search, span: Span) -> str | None:
        """After `take` has found nothing: the error, if that is one."""
        return None


class Search:
    """One command's look at a document."""

    def __init__(self, text: bytes, is_jsonpath: bool, changes_members: bool = False) -> None:
        self.text: Final = text
        self.is_jsonpath: Final = is_jsonpath
        # To add or delete a member of what is no object is an error. To read one is not.
        self.changes_members: Final = changes_members
        # Of the last path: whether it has branched, and why it ended before it could.
        self.has_branched = False
        self.dead_end: str | None = None
        # Where the values are that filters compare with, by the comparison.
        self.comparands: Final[dict[object, Span]] = {}
        self._budget = BASE_BUDGET + PASSES * len(text)

    def follow(self, steps: Sequence[Step]) -> list[Span]:
        spans = self.paid_for([(0, len(self.text))])
        has_branched = has_descended = False
        dead_end = None
        for step in steps:
            found: list[Span] = []
            for span in spans:
                found += self.paid_for(step.take(self, span))
            if not (found or has_branched or has_descended):
                dead_end = step.objection(self, spans[0])
            if step.branches and not has_branched:
                # An object that passes a filter is still the only value.
                has_branched = found != spans or not self.opens_with(spans[0], b"{")
            has_descended = has_descended or step.descends
            # Descents reach one value by several ways.
            spans = list(dict.fromkeys(found)) if has_descended else found
            if not spans:
                break
        self.has_branched, self.dead_end = has_branched or has_descended, dead_end
        return spans

    def paid_for(self, spans: list[Span]) -> list[Span]:
        """Each value that is paid for may be passed over once."""
        for start, end in spans:
            self._budget -= VISIT_COST + end - start
        if self._budget < 0:
            raise CommandError(PATH_TOO_COSTLY)
        return spans

    def opens_with(self, span: Span, brackets: bytes) -> bool:
        """With one of one or two."""
        first = self.text[span[0]]
        return first == brackets[0] or first == brackets[-1]
