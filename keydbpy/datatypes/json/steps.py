"""The steps of a path, but for filters."""

from typing import Final

from keydbpy.datatypes.json import errors
from keydbpy.datatypes.json.scanner import Span, children, containers, element, end_of, member
from keydbpy.datatypes.json.search import Search, Step
from keydbpy.protocol.replies import CommandError


class Member(Step):
    """`.name`. The name is quoted."""

    branches = False

    def __init__(self, name: bytes) -> None:
        self.name: Final = name

    def take(self, search: Search, span: Span) -> list[Span]:
        return _at(search.text, member(search.text, span[0], self.name))

    def objection(self, search: Search, span: Span) -> str | None:
        if not search.changes_members:
            return None
        return errors.NO_PATH if search.opens_with(span, b"{") else errors.NO_PLACE_FOR_MEMBER


class Members(Step):
    """`["a","b"]`"""

    def __init__(self, members: tuple[Member, ...]) -> None:
        self.members: Final = members

    def take(self, search: Search, span: Span) -> list[Span]:
        search.paid_for([span] * len(self.members))
        found: list[Span] = []
        for each in self.members:
            found += each.take(search, span)
        return found

    def objection(self, search: Search, span: Span) -> str | None:
        is_wrong = search.changes_members and not search.opens_with(span, b"{")
        return errors.NO_PLACE_FOR_MEMBER if is_wrong else None


class Element(Step):
    """`[0]`"""

    branches = False

    def __init__(self, index: int) -> None:
        self.index: Final = index

    def take(self, search: Search, span: Span) -> list[Span]:
        return _at(search.text, element(search.text, span[0], self.index))

    def objection(self, search: Search, span: Span) -> str | None:
        return errors.OUT_OF_BOUNDS if search.opens_with(span, b"[") else errors.NOT_ARRAY


class _SomeElements(Step):
    def indexes(self, search: Search, length: int) -> list[int] | range:
        raise NotImplementedError

    def take(self, search: Search, span: Span) -> list[Span]:
        if not search.opens_with(span, b"["):
            return []
        spans = search.paid_for(children(search.text, span[0]))
        length = len(spans)
        return [spans[index] for index in self.indexes(search, length) if -length <= index < length]

    def objection(self, search: Search, span: Span) -> str | None:
        return None if search.opens_with(span, b"[") else errors.NOT_ARRAY


class Elements(_SomeElements):
    """`[0,2]`"""

    def __init__(self, wanted: list[int]) -> None:
        self.wanted: Final = wanted

    def indexes(self, search: Search, length: int) -> list[int]:
        # Those that are out of bounds take time too.
        search.paid_for([(0, 0)] * len(self.wanted))
        return self.wanted


class Slice(_SomeElements):
    """`[start:stop:stride]`. A missing bound is the same whichever way the stride goes."""

    def __init__(self, start: int, stop: int | None, stride: int) -> None:
        self.start: Final = start
        self.stop: Final = stop
        self.stride: Final = stride

    def indexes(self, search: Search, length: int) -> range:
        start, stop, _ = slice(self.start, self.stop).indices(length)
        return range(start, stop, self.stride)


class Wildcard(Step):
    """`.*` or `[*]`"""

    def take(self, search: Search, span: Span) -> list[Span]:
        if not (search.is_jsonpath or search.opens_with(span, b"[{")):
            raise CommandError(errors.BAD_PATH)
        return children(search.text, span[0])

    def objection(self, search: Search, span: Span) -> str | None:
        return None if search.opens_with(span, b"[{") else errors.BAD_WILDCARD


class Descent(Step):
    """`..`"""

    descends = True

    def take(self, search: Search, span: Span) -> list[Span]:
        return containers(search.text, span[0])


class OnlyArray(Step):
    """Before a filter that is for arrays alone, such as that of `.*[?(...)]`."""

    branches = False

    def __init__(self, insists: bool) -> None:
        self.insists: Final = insists

    def take(self, search: Search, span: Span) -> list[Span]:
        if search.opens_with(span, b"["):
            return [span]
        if self.insists:
            raise CommandError(errors.BAD_PATH)
        return []


class DeadEnd(Step):
    """What finds nothing, and so is an error only to the commands that mind."""

    def __init__(self, message: str) -> None:
        self.message: Final = message

    def take(self, search: Search, span: Span) -> list[Span]:
        return []

    def objection(self, search: Search, span: Span) -> str | None:
        return self.message


class Malformed(Step):
    """The rest of a path, from a syntax error on. It is an error only once a search gets here."""

    def __init__(self, message: str) -> None:
        self.message: Final = message

    def take(self, search: Search, span: Span) -> list[Span]:
        raise CommandError(self.message)


def _at(text: bytes, start: int) -> list[Span]:
    return [] if start < 0 else [(start, end_of(text, start))]
