"""The TOML file of jobs that `jobs apply` reads and `jobs export` writes."""

import re
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from keydbpy.cli.definition import DURATIONS, MOMENTS, Definition, from_options
from keydbpy.cli.failures import CliError
from keydbpy.cli.output import decoded, visible
from keydbpy.cli.sources import read_source
from keydbpy.cli.times import as_datetime, spell_duration

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def read(path: Path) -> list[Definition]:
    definitions: dict[bytes, Definition] = {}
    for label, options in _tables(path).items():
        try:
            if not isinstance(options, dict):
                raise ValueError("a job is a table: write [jobs.NAME] above its options")
            definition = from_options(label.encode(), options, path.parent)
            if definitions.setdefault(definition.name, definition) is not definition:
                raise ValueError("an earlier job has the same name")
        except ValueError as error:
            raise CliError(f"{path}: job '{label}': {error}{_dot_hint(label, options)}") from None
    return list(definitions.values())


def write(definitions: list[Definition]) -> str:
    tables: dict[str, dict[str, object]] = {}
    # Names that are text come first, so that each gets to be its own label.
    for definition in sorted(definitions, key=lambda job: (_text(job.name) is None, job.name)):
        options = {option: written(option, value) for option, value in definition.stated().items()}
        if definition.retries:
            options.setdefault("backoff", written("backoff", 0))
        label = _text(definition.name)
        if label is None:
            options["name"] = written("name", definition.name)
            label = _CONTROL.sub("?", decoded(definition.name))
            while label in tables:
                label += "_"
        tables[label] = options
    return tomli_w.dumps({"jobs": tables}, multiline_strings=True)


def written(option: str, value: Any) -> object:
    """An option's value as the file has it."""
    if option in DURATIONS:
        return spell_duration(value)
    if option in MOMENTS:
        return as_datetime(value)
    if isinstance(value, tuple):
        return [written(option, word) for word in value]
    if isinstance(value, bytes):
        text = _text(value)
        return {"hex": value.hex()} if text is None else text
    return value


def _text(data: bytes) -> str | None:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return None
    return None if _CONTROL.search(text) else text


def _tables(path: Path) -> dict[str, object]:
    try:
        data = read_source(path)
        document = tomllib.loads(data.decode())
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CliError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CliError(f"{path}: {error}{_line_named(str(error), data)}") from None
    except ValueError as error:
        raise CliError(str(error)) from None
    tables = document.pop("jobs", None)
    # A file without the table is more likely an accident than a wish to prune everything.
    if document or not isinstance(tables, dict):
        found = f"unexpected '{next(iter(document))}'" if document else "no jobs"
        raise CliError(f"{path}: {found}: each job is a table named [jobs.NAME]")
    return tables


def _dot_hint(label: str, options: object) -> str:
    for option, value in options.items() if isinstance(options, dict) else ():
        if isinstance(value, dict) and "hex" not in value:
            return f' (a name with a dot needs quotes: [jobs."{label}.{option}"])'
    return ""


def _line_named(message: str, data: bytes) -> str:
    """Seeing the line gives away what an editor hides, such as a no-break space."""
    number = re.search(r"at line (\d+)", message)
    return ": " + visible(data.split(b"\n")[int(number[1]) - 1], 60) if number else ""
