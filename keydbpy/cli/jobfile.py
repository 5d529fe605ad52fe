"""The TOML files of jobs that `jobs apply` reads and `jobs export` writes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from keydbpy.cli import libraries, tables
from keydbpy.cli.definition import DURATIONS, MOMENTS, READERS, Definition, from_options
from keydbpy.cli.failures import CliError, Mistakes
from keydbpy.cli.output import decoded
from keydbpy.cli.times import as_datetime, spell_duration

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class Contents:
    """Of one or more files, by name."""

    jobs: dict[bytes, Definition] = field(default_factory=dict)
    libraries: dict[bytes, bytes] = field(default_factory=dict)
    # The file of each ("job", name) and ("library", name).
    origins: dict[tuple[str, bytes], Path] = field(default_factory=dict)

    def claim(self, kind: str, name: bytes, path: Path) -> None:
        if (kind, name) in self.origins:
            raise ValueError(f"an earlier {kind} has the same name, in {self.origins[kind, name]}")
        self.origins[kind, name] = path


def read(paths: Sequence[Path]) -> Contents:
    contents, mistakes = Contents(), Mistakes()
    for path in paths:
        with mistakes.at():
            document = _document(path)
            for label, options in document.get("libraries", {}).items():
                with mistakes.at(f"{path}: library '{label}'"):
                    tables.check_table("libraries", label, options, libraries.READERS)
                    code = libraries.from_options(label, options, path.parent)
                    contents.claim("library", label.encode(), path)
                    contents.libraries[label.encode()] = code
            for label, options in document.get("jobs", {}).items():
                with mistakes.at(f"{path}: job '{label}'"):
                    tables.check_table("jobs", label, options, READERS)
                    definition = from_options(label.encode(), options, path.parent)
                    contents.claim("job", definition.name, path)
                    contents.jobs[definition.name] = definition
    mistakes.raise_any()
    return contents


def write(definitions: list[Definition], code: Mapping[bytes, bytes]) -> str:
    jobs: dict[str, dict[str, object]] = {}
    # Names that are text come first, so that each gets to be its own label.
    for definition in sorted(definitions, key=lambda job: (_text(job.name) is None, job.name)):
        options = {option: written(option, value) for option, value in definition.stated().items()}
        if definition.retries:
            options.setdefault("backoff", written("backoff", 0))
        label = _text(definition.name)
        if label is None:
            options["name"] = written("name", definition.name)
            label = _CONTROL.sub("?", decoded(definition.name))
            while label in jobs:
                label += "_"
        jobs[label] = options
    loaded = {decoded(name): {"code": written("code", code[name])} for name in sorted(code)}
    document = {"libraries": loaded, "jobs": jobs} if loaded else {"jobs": jobs}
    return tomli_w.dumps(document, multiline_strings=True)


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


def _document(path: Path) -> dict[str, Any]:
    document = tables.load(path)
    for name, value in document.items():
        if name not in ("jobs", "libraries") or not isinstance(value, dict):
            raise CliError(f"{path}: unexpected '{name}': each job is a table named [jobs.NAME]")
    if not document:
        raise CliError(f"{path}: no jobs: each job is a table named [jobs.NAME]")
    return document
