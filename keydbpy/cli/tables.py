"""TOML files and their tables of options, as job files and runner files have them."""

import re
import tomllib
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from keydbpy.cli.failures import CliError, Mistakes
from keydbpy.cli.output import visible
from keydbpy.cli.sources import read_source

# Takes what the user wrote. Raises `ValueError` with the cause.
Reader = Callable[[Any], Any]


def load(path: Path) -> dict[str, Any]:
    try:
        data = read_source(path)
        return tomllib.loads(data.decode())
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CliError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CliError(f"{path}: {error}{_line_named(str(error), data)}") from None
    except ValueError as error:
        raise CliError(str(error)) from None


def read_options(
    table: Mapping[str, object],
    readers: Mapping[str, Reader],
    synonyms: Mapping[str, str],
    mistakes: Mistakes,
) -> dict[str, Any]:
    """The options that can be read. `synonyms` has other programs' names for them, for hints."""
    values = {}
    for option, value in table.items():
        if option in readers:
            with mistakes.at(option):
                values[option] = readers[option](value)
        else:
            meant = meant_option(option, readers, synonyms)
            hint = f"; did you mean '{meant}'?" if meant else ""
            mistakes.add(f"unknown option '{option}'{hint}")
    return values


def meant_option(option: str, readers: Mapping[str, Reader], synonyms: Mapping[str, str]) -> str:
    """The known option that is most like it, or nothing."""
    similar = get_close_matches(option.lower().replace("_", "-"), [*readers, *synonyms], 1)
    return synonyms.get(similar[0], similar[0]) if similar else ""


def check_one_of(
    what: str, choices: tuple[str, ...], given: set[str], meant: set[str], mistakes: Mistakes
) -> None:
    """A misspelt option has been reported already, so it does not count as missing too."""
    if len(given & set(choices)) > 1 or not meant & set(choices):
        mistakes.add(f"{what} needs exactly one of {', '.join(choices[:-1])} and {choices[-1]}")


def check_table(section: str, label: str, table: object, readers: Mapping[str, Reader]) -> None:
    if not isinstance(table, dict):
        kind = section.replace("ies", "y").removesuffix("s")
        raise ValueError(f"a {kind} is a table: write [{section}.NAME] above its options")
    for option, value in table.items():
        if option not in readers and isinstance(value, dict) and readers.keys() & value.keys():
            raise ValueError(f'a name with a dot needs quotes: [{section}."{label}.{option}"]')


def count(value: object) -> int:
    if isinstance(value, bool) or not (str(value).isascii() and str(value).isdigit()):
        raise ValueError(f"'{value}' is not a whole number")
    return int(str(value))


def text(value: object) -> str:
    """For what goes to the operating system, which ends a string at a zero byte."""
    if not isinstance(value, str):
        raise ValueError("it must be text, in quotes")
    if "\0" in value:
        raise ValueError("it has a zero byte")
    return value


def listed(value: object) -> list[object]:
    if not isinstance(value, list):
        raise ValueError('it must be a list, such as ["a", "b"]')
    return value


def _line_named(message: str, data: bytes) -> str:
    """Seeing the line gives away what an editor hides, such as a no-break space."""
    number = re.search(r"at line (\d+)", message)
    return ": " + visible(data.split(b"\n")[int(number[1]) - 1], 60) if number else ""
