"""The commands that act on a job, or on all that have a tag or match a pattern."""

from argparse import Namespace
from datetime import tzinfo
from pathlib import Path

import redis

from keydbpy.cli import wording
from keydbpy.cli.changing import Change
from keydbpy.cli.definition import READERS, from_options
from keydbpy.cli.failures import CliError, Exit, reading_arguments
from keydbpy.cli.output import confirm_removal, decoded, show_json, visible
from keydbpy.cli.remote import Fields, Remote, is_busy
from keydbpy.cli.times import (
    parse_bound,
    parse_moment,
    parse_past_end,
    spell_moment,
    zone_or_utc,
)


def add(remote: Remote, options: Namespace) -> None:
    name = options.name
    given = {
        option: str(value) if option == "tz" else value
        for option, value in vars(options).items()
        if option in READERS and option != "name" and value is not None
    }
    definition = from_options(name, given, Path())
    if options.replace:
        Change([definition]).commit(remote)
    elif not remote.store(definition, "NX"):
        raise CliError(f"'{decoded(name)}' exists; --replace updates a job", Exit.REFUSED)
    _report(remote, options, "stored")


def run(remote: Remote, options: Namespace) -> None:
    job = remote.info(options.name)
    slot: list[str | int] = []
    if options.due is not None:
        with reading_arguments():
            slot = ["DUE", parse_moment(options.due, _zone(job, options))]
    reply = remote.job("RUN", options.name, *slot)
    if options.json:
        show_json({"name": options.name, "reply" if job["queue"] is None else "id": _plain(reply)})
    elif job["queue"] is None:
        print("\n".join(wording.reply_lines(reply)))
    else:
        print(f"run {visible(reply)} waits in queue {visible(job['queue'])}")


def backfill(remote: Remote, options: Namespace) -> None:
    if options.cancel == (options.first is not None):
        raise CliError("give the range's first time, or --cancel")
    job = remote.info(options.name)
    if options.cancel:
        slots = remote.job("BACKFILL", options.name, "CANCEL")
        words = f"dropped {slots} slot(s) of {visible(options.name)}"
    else:
        zone, now = _zone(job, options), remote.now()
        with reading_arguments():
            first = parse_bound(options.first, zone, is_end=False)
            last = now if options.last is None else parse_past_end(options.last, zone, now)
        slots = remote.job("BACKFILL", options.name, first, last)
        span = f"from {spell_moment(first, zone)} to {spell_moment(last, zone)}"
        words = f"backfilling {visible(options.name)}: {slots} slot(s) {span}"
    if options.json:
        show_json({"name": options.name, "slots": slots})
    else:
        print(words)


def kill(remote: Remote, options: Namespace) -> None:
    _control(remote, "KILL", options.name)
    _report(remote, options, "killed the run of")


def pause(remote: Remote, options: Namespace) -> None:
    _switch(remote, options, "PAUSE", "paused")


def resume(remote: Remote, options: Namespace) -> None:
    _switch(remote, options, "RESUME", "resumed")


def remove(remote: Remote, options: Namespace) -> None:
    names = _chosen(remote, options)
    if options.name is not None:
        remote.info(options.name)
    confirm_removal(names, "job", options.yes)
    Change(remove=names).commit(remote)
    _report_all(remote, options, names, "removed")


def revive(remote: Remote, options: Namespace) -> None:
    names = _chosen_dead(remote, options)
    _send_all(remote, options, names, "revived", "REVIVE", *(["PAUSED"] if options.paused else []))


def forget(remote: Remote, options: Namespace) -> None:
    names = _chosen_dead(remote, options)
    confirm_removal(names, "dead letter", options.yes)
    _send_all(remote, options, names, "forgot", "FORGET")


def _switch(remote: Remote, options: Namespace, verb: str, outcome: str) -> None:
    names = _chosen(remote, options)
    if options.name is None:
        _send_all(remote, options, names, outcome, verb)
    else:
        _control(remote, verb, options.name)
        _report(remote, options, outcome)


def _control(remote: Remote, verb: str, name: bytes) -> None:
    """It asks nothing first, since a job that holds the server up lets little else through."""
    try:
        remote.job(verb, name)
    except redis.ResponseError:
        remote.info(name)
        raise


def _chosen(remote: Remote, options: Namespace, dead: bool = False) -> list[bytes]:
    if (options.name is None) != (options.tag is not None or options.match is not None):
        raise CliError("give either a name, or --tag or --match")
    if options.name is not None:
        return [options.name]
    names = remote.names(options.match or b"*", options.tag, None if dead else options.state, dead)
    if not names:
        raise CliError(f"no {'dead letter' if dead else 'job'} matches", Exit.NO_SUCH_JOB)
    return names


def _chosen_dead(remote: Remote, options: Namespace) -> list[bytes]:
    names = _chosen(remote, options, dead=True)
    if options.name is not None and not remote.find(options.name, dead=True):
        raise CliError(f"there is no dead letter '{decoded(options.name)}'", Exit.NO_SUCH_JOB)
    return names


def _send_all(
    remote: Remote, options: Namespace, names: list[bytes], outcome: str, verb: str, *words: str
) -> None:
    replies = dict(zip(names, remote.for_each(verb, names, *words), strict=True))
    errors = {name: reply for name, reply in replies.items() if isinstance(reply, Exception)}
    if len(errors) < len(names):
        _report_all(remote, options, [name for name in names if name not in errors], outcome)
    if errors:
        raise CliError([f"'{decoded(name)}': {why}" for name, why in errors.items()], Exit.REFUSED)


def _report_all(remote: Remote, options: Namespace, names: list[bytes], outcome: str) -> None:
    if options.name is not None:
        _report(remote, options, outcome)
    elif options.json:
        show_json({"names": names, "result": outcome})
    else:
        print("\n".join(f"{outcome} {visible(name)}" for name in names))


def _report(remote: Remote, options: Namespace, outcome: str) -> None:
    try:
        # A one-shot may have run and gone already.
        job, now = remote.find(options.name), remote.now()
    except redis.ResponseError as error:
        if not is_busy(error):
            raise
        job, now = None, 0
    next_run = job["next-run"] if job else None
    wording.warn([job] if job else [])
    if options.json:
        show_json({"name": options.name, "result": outcome.split()[0], "next-run": next_run})
    elif job and next_run is not None:
        schedule, when = wording.schedule(job, options.tz), wording.next_run(job, now)
        print(f"{outcome} {visible(options.name)}: {schedule}, next run {when}")
    else:
        print(f"{outcome} {visible(options.name)}")


def _zone(job: Fields, options: Namespace) -> tzinfo:
    """Of a slot that is given without an offset."""
    return options.tz or zone_or_utc(job["tz"])


def _plain(reply: object) -> object:
    """A script's table may hold errors, which arrive as exceptions."""
    if isinstance(reply, list):
        return [_plain(item) for item in reply]
    return {"error": str(reply)} if isinstance(reply, Exception) else reply
