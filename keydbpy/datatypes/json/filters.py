"""The step `[?(...)]`, which tests an array's elements, or any other value itself."""

from collections.abc import Callable
from typing import Any, Final

from keydbpy.datatypes.json.errors import BAD_PATH
from keydbpy.datatypes.json.numbers import NUMBER_STARTS, number_of
from keydbpy.datatypes.json.scanner import Span, children
from keydbpy.datatypes.json.search import Search, Step
from keydbpy.datatypes.json.strings import unquote
from keydbpy.protocol.replies import CommandError

# By a value's first byte, one that all values of its type share.
_KINDS: Final = bytes.maketrans(NUMBER_STARTS + b"f", b"0" * len(NUMBER_STARTS) + b"t")


class Test:
    def passing(self, search: Search, spans: list[Span], in_array: bool) -> list[Span]:
        raise NotImplementedError


class Filter(Step):
    def __init__(self, test: Test) -> None:
        self.test: Final = test

    def take(self, search: Search, span: Span) -> list[Span]:
        if search.opens_with(span, b"["):
            return self.test.passing(search, children(search.text, span[0]), True)
        return self.test.passing(search, [span], False)


class Either(Test):
    """`||`. What passes the first test comes first."""

    def __init__(self, tests: tuple[Test, ...]) -> None:
        self.tests: Final = tests

    def passing(self, search: Search, spans: list[Span], in_array: bool) -> list[Span]:
        found: dict[Span, None] = {}
        for test in self.tests:
            found.update(dict.fromkeys(test.passing(search, spans, in_array)))
        return list(found)


class Both(Test):
    """`&&`"""

    def __init__(self, tests: tuple[Test, ...]) -> None:
        self.tests: Final = tests

    def passing(self, search: Search, spans: list[Span], in_array: bool) -> list[Span]:
        kept = self.tests[0].passing(search, spans, in_array)
        for test in self.tests[1:]:
            passed = set(test.passing(search, kept, in_array))
            kept = [span for span in kept if span in passed]
        return kept


class OfElements(Test):
    """A test that looks into a member's array, which only an array's elements can pass."""

    def __init__(self, test: Test) -> None:
        self.test: Final = test

    def passing(self, search: Search, spans: list[Span], in_array: bool) -> list[Span]:
        return self.test.passing(search, spans if in_array else [], in_array)


class Exists(Test):
    """`@.name`"""

    def __init__(self, steps: tuple[Step, ...]) -> None:
        self.steps: Final = steps

    def passing(self, search: Search, spans: list[Span], in_array: bool) -> list[Span]:
        if spans and not (in_array or search.opens_with(spans[0], b"{")):
            raise CommandError(BAD_PATH)
        return [span for span in _paid_for(search, spans) if _reached(search, span, self.steps)]


class Comparison(Test):
    """`@.name < 5`. Values of different types are neither equal nor unequal."""

    def __init__(
        self,
        steps: tuple[Step, ...],
        holds: Callable[[Any, Any], bool],
        other: bytes | tuple[Step, ...],
    ) -> None:
        self.steps: Final = steps
        self.holds: Final = holds
        # A scalar's text, or the path to it from the root.
        self.other: Final = other

    def passing(self, search: Search, spans: list[Span], in_array: bool) -> list[Span]:
        text, holds = search.text, self.holds
        other_text = self._other_text(search)
        kind, other = _KINDS[other_text[0]], _ordered(other_text)
        if other_text == b"null" and (holds(0, 1) or holds(1, 0)):
            # Null has no order: it only equals itself.
            return _paid_for(search, [])
        kept = []
        for span in _paid_for(search, spans):
            for start, end in _reached(search, span, self.steps):
                if _KINDS[text[start]] == kind and holds(_ordered(text[start:end]), other):
                    kept.append(span)
        return kept

    def _other_text(self, search: Search) -> bytes:
        if isinstance(self.other, bytes):
            search.paid_for([(0, len(self.other))])
            return self.other
        if self not in search.comparands:
            found = search.follow(self.other)
            if len(found) != 1 or search.opens_with(found[0], b"[{"):
                raise CommandError(BAD_PATH)
            search.comparands[self] = found[0]
        [(start, end)] = search.paid_for([search.comparands[self]])
        return search.text[start:end]


def _paid_for(search: Search, spans: list[Span]) -> list[Span]:
    """A test of no values takes time too."""
    search.paid_for(spans or [(0, 0)])
    return spans


def _reached(search: Search, span: Span, steps: tuple[Step, ...]) -> list[Span]:
    """The first value that the steps lead to, if any."""
    found = [span]
    for step in steps:
        found = search.paid_for(step.take(search, found[0])[:1])
        if not found:
            break
    return found


def _ordered(scalar: bytes) -> Any:
    """What it is compared by. As text, `false` comes before `true`."""
    if _KINDS[scalar[0]] == ord("0"):
        return number_of(scalar)
    return unquote(scalar) if scalar[0] == ord('"') else scalar
