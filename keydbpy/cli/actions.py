"""`keydbpy jobs add`, `run`, `pause`, `resume` and `remove`."""

from argparse import Namespace
from pathlib import Path

from keydbpy.cli import wording
from keydbpy.cli.definition import READERS, from_options
from keydbpy.cli.failures import CliError, Exit
from keydbpy.cli.output import decoded, show_json, visible
from keydbpy.cli.remote import Remote


def add(remote: Remote, options: Namespace) -> None:
    name = options.name
    given = {
        option: value
        for option, value in vars(options).items()
        if option in READERS and option != "name" and value is not None
    }
    try:
        definition = from_options(name, given, Path())
    except ValueError as error:
        raise CliError(str(error)) from None
    if options.replace:
        remote.change([definition], [])
    elif remote.job("SET", name, "NX", *definition.words()) is None:
        raise CliError(f"'{decoded(name)}' exists; --replace updates a job", Exit.REFUSED)
    _report(remote, options, "stored")


def run(remote: Remote, options: Namespace) -> None:
    remote.info(options.name)
    reply = _plain(remote.job("RUN", options.name))
    if options.json:
        show_json({"name": options.name, "reply": reply})
    else:
        print("\n".join(_lines(reply)))


def pause(remote: Remote, options: Namespace) -> None:
    remote.info(options.name)
    remote.job("PAUSE", options.name)
    _report(remote, options, "paused")


def resume(remote: Remote, options: Namespace) -> None:
    remote.info(options.name)
    remote.job("RESUME", options.name)
    _report(remote, options, "resumed")


def remove(remote: Remote, options: Namespace) -> None:
    remote.info(options.name)
    remote.change([], [options.name])
    _report(remote, options, "removed")


def _report(remote: Remote, options: Namespace, outcome: str) -> None:
    # A one-shot may have run and gone already.
    job = next(iter(remote.infos([options.name])), None)
    next_run = job["next-run"] if job else None
    wording.warn([job] if job else [])
    if options.json:
        show_json({"name": options.name, "result": outcome, "next-run": next_run})
    elif job and next_run is not None:
        when = wording.next_run(job, remote.now())
        print(f"{outcome} {visible(options.name)}: {wording.schedule(job)}, next run {when}")
    else:
        print(f"{outcome} {visible(options.name)}")


def _plain(reply: object) -> object:
    """A script's table may hold errors, which arrive as exceptions."""
    if isinstance(reply, list):
        return [_plain(item) for item in reply]
    return {"error": str(reply)} if isinstance(reply, Exception) else reply


def _lines(reply: object) -> list[str]:
    if isinstance(reply, list):
        return [line for item in reply for line in _lines(item)] or ["(empty)"]
    if isinstance(reply, dict):
        return [f"(error) {visible(reply['error'])}"]
    return [
        "(nil)" if reply is None else visible(reply if isinstance(reply, bytes) else str(reply))
    ]
