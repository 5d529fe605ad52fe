"""`keydbpy jobs apply` and `keydbpy jobs export`."""

import sys
from argparse import Namespace
from collections import ChainMap, Counter
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from itertools import chain
from typing import Any

from keydbpy.cli import jobfile, libraries, wording
from keydbpy.cli.changing import Change, RefusedError, code_by_name
from keydbpy.cli.clustered import ClusterRemote
from keydbpy.cli.definition import Definition, from_info
from keydbpy.cli.failures import CliError, Exit
from keydbpy.cli.output import confirm_removal, decoded, show_json, visible
from keydbpy.cli.remote import Fields, Remote

_MARKS = {"add": "+", "change": "~", "remove": "-", "skip": "!"}
_IN_A_CLUSTER = (
    "note: in a cluster all is checked first, and then the changes are made one by one, "
    "not in one step"
)


@dataclass
class Step:
    name: bytes
    # "add", "change", "remove", "keep", or "skip" for a job whose time has passed.
    action: str
    # By option, the old value and the new. None stands for the default.
    changes: dict[str, tuple[Any, Any]] = field(default_factory=dict)


def apply(remote: Remote, options: Namespace) -> None:
    if (options.match is not None or options.tag is not None) and not options.prune:
        raise CliError("--match and --tag go with --prune")
    contents = jobfile.read(options.files)
    if options.prune and contents.libraries and not contents.jobs:
        raise CliError("these files have only libraries, so --prune would remove every job")
    steps, change = _plan(remote, contents, options)
    dry_run = options.dry_run or options.check
    try:
        if dry_run:
            change.check(remote)
        else:
            confirm_removal(change.remove, "job", options.yes)
            change.commit(remote)
    except RefusedError as error:
        lines = [
            f"{contents.origins[about]}: {line}" if about in contents.origins else line
            for about, line in zip(error.about, error.lines, strict=True)
        ]
        lines[-1] += "; nothing was changed"
        raise CliError(lines, error.status) from None
    if not dry_run:
        wording.warn(remote.infos([definition.name for definition in change.store]))
    if options.json:
        listed = {kind: [vars(step) for step in steps[kind]] for kind in steps}
        show_json({"applied": not dry_run, **listed})
    else:
        _show(steps, dry_run)
    if isinstance(remote, ClusterRemote) and change.size > 1:
        print(_IN_A_CLUSTER, file=sys.stderr)
    if options.check and change.size:
        raise CliError("the server differs from the files", Exit.DIFFERS)


def export(remote: Remote, options: Namespace) -> None:
    if options.json:
        raise CliError("export writes TOML; `keydbpy jobs --json` gives JSON")
    jobs = remote.infos(remote.names(options.match or b"*", options.tag))
    definitions = [replace(from_info(job), paused=job["state"] == b"paused") for job in jobs]
    called = {definition.function.lower() for definition in definitions if definition.function}
    code = {
        library["library_name"]: libraries.in_one_spelling(library["library_code"])
        for library in (chain(*remote.gather(Remote.libraries).values()) if called else ())
        if called.intersection(map(bytes.lower, library["functions"]))
    }
    sys.stdout.buffer.write(jobfile.write(definitions, code).encode())


def _plan(
    remote: Remote, contents: jobfile.Contents, options: Namespace
) -> tuple[dict[str, list[Step]], Change]:
    existing = {job["name"]: job for job in remote.infos(list(contents.jobs))}
    wanted = {name: _anchored(job, existing.get(name)) for name, job in contents.jobs.items()}
    now = remote.now()
    steps = [_step(definition, existing.get(name), now) for name, definition in wanted.items()]
    if options.prune:
        names = remote.names(options.match or b"*", options.tag)
        steps += [Step(name, "remove") for name in names if name not in wanted]
    nodes = list(remote.gather(code_by_name).values()) if contents.libraries else []
    loads = [_load(name, code, nodes) for name, code in contents.libraries.items()]
    loaded = ChainMap(*nodes)
    change = Change(
        [wanted[step.name] for step in steps if step.action in ("add", "change")],
        [step.name for step in steps if step.action == "remove"],
        {step.name: contents.libraries[step.name] for step in loads if step.action != "keep"},
        {step.name: loaded[step.name] for step in loads if step.action == "change"},
        [wanted[step.name] for step in steps if step.action == "keep"],
    )
    return {"libraries": loads, "jobs": steps}, change


def _anchored(wanted: Definition, job: Fields | None) -> Definition:
    """`in` counts from when the job was added, and not anew from each `apply`."""
    if wanted.in_ is None or job is None or job["at"] is None:
        return wanted
    return replace(wanted, in_=None, at=job["at"])


def _load(name: bytes, code: bytes, nodes: list[dict[bytes, bytes]]) -> Step:
    """A library is as wanted only if it is so on every primary."""
    versions = [libraries.in_one_spelling(loaded[name]) for loaded in nodes if name in loaded]
    for old in versions:
        if old != code:
            return Step(name, "change", {"code": (old, code)})
    return Step(name, "keep" if len(versions) == len(nodes) else "add")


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


def _show(steps: dict[str, list[Step]], dry_run: bool) -> None:
    labelled = [("library ", step) for step in steps["libraries"]]
    labelled += [("", step) for step in steps["jobs"]]
    for label, step in labelled:
        if step.action != "keep":
            reason = " (skipped: its time has passed)" if step.action == "skip" else ""
            print(f"{_MARKS[step.action]} {label}{visible(step.name)}{reason}")
        for option, (old, new) in step.changes.items():
            for line in _difference(option, old, new):
                print(f"    {visible(line)}")
    counts = Counter(step.action for _, step in labelled)
    if dry_run:
        summary = "Dry run: {add} to add, {change} to change, {remove} to remove, {keep} unchanged"
    else:
        summary = "{add} added, {change} changed, {remove} removed, {keep} unchanged"
    print(summary.format_map(counts))


def _difference(option: str, old: Any, new: Any) -> list[str]:
    if option in ("script", "code"):
        before, after = (decoded(text or b"").expandtabs(4).split("\n") for text in (old, new))
        return [f"{option}:", *list(unified_diff(before, after, lineterm="", n=1))[2:]]
    was, now = ("(none)" if v is None else jobfile.written(option, v) for v in (old, new))
    return [f"{option}: {was} -> {now}"]
