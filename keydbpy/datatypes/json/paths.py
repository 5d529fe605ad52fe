"""Parses paths. JSONPath starts with `$`. The older syntax is the same without it."""

import operator
import re
from functools import lru_cache
from typing import Final

from keydbpy.datatypes.json import errors, steps
from keydbpy.datatypes.json.compactor import compact
from keydbpy.datatypes.json.filters import (
    Both,
    Comparison,
    Either,
    Exists,
    Filter,
    OfElements,
    Test,
)
from keydbpy.datatypes.json.limits import MAX_DESCENTS, MAX_FILTER_DEPTH, MAX_PATH
from keydbpy.datatypes.json.search import Step
from keydbpy.datatypes.json.strings import quote
from keydbpy.protocol.replies import CommandError

_KEPT_PATHS: Final = 512
_LONGEST_KEPT: Final = 256
_SPACES: Final = re.compile(rb" *")
_BARE_NAME: Final = re.compile(rb"""[^][.()<>=!'" |&]+""")
_QUOTED: Final = re.compile(rb""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'""", re.S)
_INTEGER: Final = re.compile(rb"([+-]?)(\d+)")
_NUMBER: Final = re.compile(rb"[-+\d.Ee]+")
_WORD: Final = re.compile(rb"[ntf][a-zA-Z\d]*")
_PATH_IN_FILTER: Final = re.compile(
    rb"""\$(?:[^][()<>=!'" |&]++|\[(?:[-+\d]++|%b)*+\])*+""" % _QUOTED.pattern, re.S
)
_STAR_BEFORE_FILTER: Final = re.compile(rb"\*\.?(?=\[\?)")
_STAR: Final = re.compile(rb"\*(?:\.(?!\.))?")
_OPERATOR: Final = re.compile(rb"[<>]=?|[=!]=")
_OPERATORS: Final = {
    b"==": operator.eq, b"!=": operator.ne, b"<": operator.lt,
    b"<=": operator.le, b">": operator.gt, b">=": operator.ge,
}  # fmt: skip
_MIRRORED: Final = bytes.maketrans(b"<>", b"><")
_ESCAPE_IN_NAME: Final = re.compile(rb"\\([\\tbfnr'])")
_CONTROLS: Final = bytes.maketrans(b"tbfnr", b"\t\b\f\n\r")
_QUOTE_OR_ESCAPE: Final = re.compile(rb'\\.|"', re.S)
_IN_DOUBLE_QUOTES: Final = {b"\\'": b"'", b'"': b'\\"'}
# No array is as long as an index with this many digits.
_INDEX_DIGITS: Final = 15


def steps_of(path: bytes) -> tuple[Step, ...]:
    """Raises `CommandError` for a path that is too long. A syntax error becomes the last step."""
    if len(path) > MAX_PATH:
        raise CommandError(errors.PATH_TOO_LONG)
    return _kept(path) if len(path) <= _LONGEST_KEPT else _Parser(path).path()


@lru_cache(_KEPT_PATHS)
def _kept(path: bytes) -> tuple[Step, ...]:
    return _Parser(path).path()


class _Parser:
    """Every loop takes at least a byte of the path."""

    def __init__(self, path: bytes) -> None:
        self._path: Final = path
        self._position = 0
        self._descents = 0
        self._depth = 0

    def path(self) -> tuple[Step, ...]:
        found: list[Step] = []
        if not self._accept(b"$") and not self._sees(b".."):
            self._accept(b".")
        try:
            while self._position < len(self._path):
                found += self._step()
        except CommandError as error:
            found.append(steps.Malformed(error.args[0]))
        return tuple(found)

    def _step(self) -> list[Step]:
        if self._accept(b".."):
            self._descents += 1
            if self._descents > MAX_DESCENTS:
                raise CommandError(errors.TOO_MANY_DESCENTS)
            if self._sees(b"."):
                self._position = len(self._path)
                return [steps.DeadEnd(errors.BAD_DOTS)]
            return [steps.Descent()]
        self._accept(b".")
        if self._accept(b"["):
            step = self._bracket()
            # The filter of `[*][?(...)]` goes through the elements by itself.
            return [] if isinstance(step, steps.Wildcard) and self._sees(b"[?") else [step]
        if self._match(_STAR_BEFORE_FILTER):
            return [steps.OnlyArray(insists=True)]
        return [steps.Wildcard() if self._match(_STAR) else self._bare_name()]

    def _bracket(self) -> Step:
        """From after `[` to after `]`."""
        self._match(_SPACES)
        step: Step
        if self._position == len(self._path):
            raise CommandError(errors.EMPTY_BRACKET)
        if self._accept(b"*"):
            step = steps.Wildcard()
        elif self._accept(b"?"):
            self._expect(b"(")
            step = Filter(self._group())
        elif self._sees(b'"') or self._sees(b"'"):
            names = [self._quoted_name()]
            while self._token(b","):
                names.append(self._quoted_name())
            step = names[0] if len(names) == 1 else steps.Members(tuple(names))
        else:
            step = self._indexes()
        self._expect(b"]")
        return step

    def _indexes(self) -> Step:
        if self._sees(b","):
            raise CommandError(errors.BAD_PATH)
        wanted = [0 if self._sees(b":") else self._index()]
        if self._token(b":"):
            stop = None if self._sees(b":") or self._sees(b"]") else self._index()
            stride = self._index() if self._token(b":") and not self._sees(b"]") else 1
            if stride == 0:
                raise CommandError(errors.ZERO_STEP)
            return steps.Slice(wanted[0], stop, stride)
        while self._token(b","):
            if self._sees(b",") or self._sees(b"]"):
                raise CommandError(errors.BAD_PATH)
            wanted.append(self._index())
        return steps.Element(wanted[0]) if len(wanted) == 1 else steps.Elements(wanted)

    def _index(self) -> int:
        match = self._match(_INTEGER)
        if match is None:
            raise CommandError(errors.BAD_INDEX)
        return int(match[1] + (match[2].lstrip(b"0")[:_INDEX_DIGITS] or b"0"))

    def _bare_name(self) -> steps.Member:
        match = self._match(_BARE_NAME)
        if match is None:
            raise CommandError(errors.BAD_NAME)
        return steps.Member(quote(match[0]))

    def _quoted_name(self) -> steps.Member:
        match = self._match(_QUOTED)
        if match is None:
            raise CommandError(errors.BAD_PATH)
        if match[0].startswith(b'"'):
            return steps.Member(_scalar(match[0]))
        name = _ESCAPE_IN_NAME.sub(lambda escape: escape[1].translate(_CONTROLS), match[0][1:-1])
        return steps.Member(quote(name))

    # Filters.

    def _group(self) -> Test:
        """From after `(` to after `)`."""
        self._depth += 1
        if self._depth > MAX_FILTER_DEPTH:
            raise CommandError(errors.FILTER_TOO_DEEP)
        tests = [self._conjunction()]
        while self._token(b"||"):
            tests.append(self._conjunction())
        self._expect(b")")
        self._depth -= 1
        return tests[0] if len(tests) == 1 else Either(tuple(tests))

    def _conjunction(self) -> Test:
        tests = [self._test()]
        while self._token(b"&&"):
            tests.append(self._test())
        return tests[0] if len(tests) == 1 else Both(tuple(tests))

    def _test(self) -> Test:
        if self._token(b"("):
            return self._group()
        if not self._accept(b"@"):
            other = self._comparand()
            sign = self._operator().translate(_MIRRORED)
            self._expect(b"@")
            subject = self._subject()
            test: Test = Comparison(subject, _OPERATORS[sign], other)
        elif (subject := self._subject()) and not _OPERATOR.match(self._path, self._position):
            test = Exists(subject)
        else:
            test = Comparison(subject, _OPERATORS[self._operator()], self._comparand())
        return test if all(isinstance(step, steps.Member) for step in subject) else OfElements(test)

    def _subject(self) -> tuple[Step, ...]:
        """What follows `@`."""
        found: list[Step] = []
        while self._accept(b".") or self._sees(b"["):
            step = self._bracket() if self._accept(b"[") else self._bare_name()
            if isinstance(step, Filter):
                found.append(steps.OnlyArray(insists=False))
            elif not isinstance(step, (steps.Member, steps.Element)):
                raise CommandError(errors.BAD_PATH)
            found.append(step)
        self._match(_SPACES)
        return tuple(found)

    def _operator(self) -> bytes:
        self._match(_SPACES)
        match = self._match(_OPERATOR)
        if match is None:
            raise CommandError(errors.BAD_PATH)
        self._match(_SPACES)
        return match[0]

    def _comparand(self) -> bytes | tuple[Step, ...]:
        if match := self._match(_PATH_IN_FILTER):
            return _Parser(match[0]).path()
        if match := self._match(_QUOTED):
            if match[0].startswith(b'"'):
                return _scalar(match[0])
            return _scalar(b'"%b"' % _QUOTE_OR_ESCAPE.sub(_in_double_quotes, match[0][1:-1]))
        if match := self._match(_WORD):
            if match[0] not in (b"null", b"true", b"false"):
                raise CommandError(errors.BAD_IDENTIFIER)
            return match[0]
        if match := self._match(_NUMBER):
            return _scalar(match[0])
        raise CommandError(errors.BAD_NUMBER)

    # Reading.

    def _sees(self, expected: bytes) -> bool:
        return self._path.startswith(expected, self._position)

    def _accept(self, expected: bytes) -> bool:
        seen = self._sees(expected)
        self._position += len(expected) * seen
        return seen

    def _token(self, expected: bytes) -> bool:
        """`accept`, with any spaces around it."""
        self._match(_SPACES)
        seen = self._accept(expected)
        self._match(_SPACES)
        return seen

    def _expect(self, expected: bytes) -> None:
        if not self._token(expected):
            raise CommandError(errors.BAD_PATH)

    def _match(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        match = pattern.match(self._path, self._position)
        if match is not None:
            self._position = match.end()
        return match


def _scalar(text: bytes) -> bytes:
    return compact(text, 0)[0]


def _in_double_quotes(match: re.Match[bytes]) -> bytes:
    return _IN_DOUBLE_QUOTES.get(match[0], match[0])
