"""`keydbpy jobs apply` and `keydbpy jobs export`."""

import sys
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from typing import Any

from keydbpy.cli import jobfile, wording
from keydbpy.cli.definition import Definition, from_info
from keydbpy.cli.failures import CliError
from keydbpy.cli.output import decoded, show_json, visible
from keydbpy.cli.remote import Fields, RefusedJobError, Remote

_MARKS = {"add": "+", "change": "~", "remove": "-", "skip": "!"}


@dataclass
class Step:
    name: bytes
    # "add", "change", "remove", "keep", or "skip" for a job whose time has passed.
    action: str
    # By option, the old value and the new. None stands for the default.
    changes: dict[str, tuple[Any, Any]] = field(default_factory=dict)


def apply(remote: Remote, options: Namespace) -> None:
    if options.match != b"*" and not options.prune:
        raise CliError("--match goes with --prune")
    wanted = {definition.name: definition for definition in jobfile.read(options.file)}
    existing = {job["name"]: job for job in remote.infos(list(wanted))}
    now = remote.now()
    steps = [_step(definition, existing.get(name), now) for name, definition in wanted.items()]
    if options.prune:
        steps += [
            Step(name, "remove") for name in remote.names(options.match) if name not in wanted
        ]
    try:
        remote.change(
            [wanted[step.name] for step in steps if step.action in ("add", "change")],
            [step.name for step in steps if step.action == "remove"],
            commit=not options.dry_run,
        )
    except RefusedJobError as error:
        raise CliError(f"{options.file}: {error}; nothing was changed", error.status) from None
    if not options.dry_run:
        wording.warn(remote.infos([s.name for s in steps if s.action in ("add", "change")]))
    if options.json:
        show_json({"applied": not options.dry_run, "jobs": [vars(step) for step in steps]})
    else:
        _show(steps, options.dry_run)


def export(remote: Remote, options: Namespace) -> None:
    if options.json:
        raise CliError("export writes TOML; `keydbpy jobs --json` gives JSON")
    jobs = remote.infos(remote.names(options.match))
    definitions = [replace(from_info(job), paused=job["state"] == b"paused") for job in jobs]
    sys.stdout.buffer.write(jobfile.write(definitions).encode())


def _step(wanted: Definition, job: Fields | None, now: int) -> Step:
    if job is None:
        # It has most likely run and gone, and must not come back at every `apply`.
        over = any(end is not None and end <= now for end in (wanted.at, wanted.until))
        return Step(wanted.name, "skip" if over else "add")
    current = from_info(job)
    if wanted.paused == (job["state"] == b"paused"):
        current = replace(current, paused=wanted.paused)
    if (wanted.tz or b"").lower() == (current.tz or b"").lower():
        current = replace(current, tz=wanted.tz)
    old, new = current.stated(), wanted.stated()
    changes = {
        option: (old.get(option), new.get(option))
        for option in old | new
        if old.get(option) != new.get(option)
    }
    return Step(wanted.name, "change" if changes else "keep", changes)


def _show(steps: list[Step], dry_run: bool) -> None:
    for step in steps:
        if step.action != "keep":
            reason = " (skipped: its time has passed)" if step.action == "skip" else ""
            print(f"{_MARKS[step.action]} {visible(step.name)}{reason}")
        for option, (old, new) in step.changes.items():
            for line in _difference(option, old, new):
                print(f"    {visible(line)}")
    counts = Counter(step.action for step in steps)
    if dry_run:
        summary = "Dry run: {add} to add, {change} to change, {remove} to remove, {keep} unchanged"
    else:
        summary = "{add} added, {change} changed, {remove} removed, {keep} unchanged"
    print(summary.format_map(counts))


def _difference(option: str, old: Any, new: Any) -> list[str]:
    if option == "script":
        before, after = (decoded(text or b"").expandtabs(4).split("\n") for text in (old, new))
        return ["script:", *list(unified_diff(before, after, lineterm="", n=1))[2:]]
    was, now = ("(none)" if v is None else jobfile.written(option, v) for v in (old, new))
    return [f"{option}: {was} -> {now}"]
