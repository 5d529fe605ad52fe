"""The ways in which the command ends badly."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from keydbpy.protocol.replies import CommandError


class Exit(IntEnum):
    REFUSED = 1
    MISTAKE = 2
    UNREACHABLE = 3
    NO_SUCH_JOB = 4
    DIFFERS = 5
    INTERRUPTED = 130


class CliError(Exception):
    """It has a line for the user about each thing that is wrong."""

    def __init__(self, lines: str | list[str], status: Exit = Exit.MISTAKE) -> None:
        self.lines = [lines] if isinstance(lines, str) else lines
        self.status = status
        super().__init__("; ".join(self.lines))


@contextmanager
def reading_arguments() -> Iterator[None]:
    """Makes a `ValueError`, or a refusal by the server's own parsers, the user's mistake."""
    try:
        yield
    except (ValueError, CommandError) as error:
        raise CliError(str(error).removeprefix("ERR ")) from None


class Mistakes:
    """Gathers what is wrong with some input, so that the user can mend it all in one go."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, line: str) -> None:
        self._lines.append(line)

    @contextmanager
    def at(self, place: str = "") -> Iterator[None]:
        """A `CliError` or `ValueError` ends the block, and is noted with the place."""
        try:
            yield
        except (CliError, ValueError) as error:
            lines = error.lines if isinstance(error, CliError) else [str(error)]
            self._lines += [f"{place}: {line}" if place else line for line in lines]

    def raise_any(self) -> None:
        if self._lines:
            raise CliError(self._lines)
