"""Reads a crontab, as Vixie cron, Debian's cron and cronie write them."""

import re
from dataclasses import dataclass, field

from keydbpy.cron.calendar import calendar_of
from keydbpy.protocol.replies import CommandError

_SETTING = re.compile(r"""([A-Za-z_][^\s=]*|"[^"=]+"|'[^'=]+')[ \t]*=[ \t]*(.*)""")
# A dash before the line, and -n or -q before the command, only steer cron's own log and mail.
_ENTRY = re.compile(r"-?(@\S+|(?:\S+[ \t]+){4}\S+)[ \t]+(?:-[nq][ \t]+)*(\S.*)")
_USER_AND_COMMAND = re.compile(r"([A-Za-z_][\w.-]*)[ \t]+(?:-[nq][ \t]+)*(\S.*)")
# Where a command should start: the seconds of another dialect have pushed a field along.
_SIXTH_FIELD = re.compile(
    r"([-*?,/#0-9L]|(sun|mon|tue|wed|thu|fri|sat)(?![a-z]))+[ \t]", re.IGNORECASE
)
_NOT_CARRIED = {
    "MAILTO": "no mail is sent; output is kept in the job's history, and failures raise alerts",
    "MLS_LEVEL": "commands run in the runner's SELinux context",
    "TZ": "the commands get it, but as in cron only CRON_TZ moves the schedule",
}


@dataclass(frozen=True)
class Entry:
    line: int
    schedule: str
    # With the user's column, if the file has one, and with its percent signs as written.
    rest: str
    # The settings above it.
    variables: dict[str, str]
    # The comment just above it.
    comment: str

    def user_and_rest(self) -> tuple[str, str] | None:
        found = _USER_AND_COMMAND.fullmatch(self.rest)
        return (found[1], found[2]) if found else None


@dataclass
class Crontab:
    entries: list[Entry] = field(default_factory=list)
    # Both by line: what will not run at all, and what may not work as its writer expects.
    left_out: dict[int, str] = field(default_factory=dict)
    changed: dict[int, str] = field(default_factory=dict)


def parse(data: bytes) -> Crontab:
    crontab = Crontab()
    variables: dict[str, str] = {}
    comment = ""
    for number, raw in enumerate(data.split(b"\n"), 1):
        raw = raw.lstrip(b" \t")
        if raw.startswith(b"#"):
            comment = " ".join(raw.decode(errors="replace").replace("\0", "").split()).strip("# ")
            continue
        try:
            line = _text(raw)
            if setting := _SETTING.fullmatch(line):
                name, value = _unquoted(setting[1]), _unquoted(setting[2].rstrip(" \t"))
                variables = variables | {name: value}
                if value and name in _NOT_CARRIED:
                    crontab.changed[number] = f"{name}: {_NOT_CARRIED[name]}"
                elif re.search(rf"\$\{{?{re.escape(name)}\b", value):
                    crontab.changed[number] = f"{name}: as in cron, ${name} is not expanded here"
            elif line.strip():
                crontab.entries.append(Entry(number, *_entry(line, variables), variables, comment))
        except ValueError as error:
            crontab.left_out[number] = str(error)
        comment = ""
    return crontab


def command_and_input(text: str) -> tuple[str, str]:
    """The first percent sign without a backslash starts the input, and later ones end its lines."""
    parts = [""]
    for piece in re.split(r"(\\.|%)", text):
        if piece == "%":
            parts.append("")
        else:
            parts[-1] += "%" if piece == r"\%" else piece
    lines = "\n".join(parts[1:])
    return parts[0].rstrip(" \t"), lines + "\n" if lines and not lines.endswith("\n") else lines


def _text(raw: bytes) -> str:
    if b"\0" in raw:
        raise ValueError("it has a zero byte")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _entry(line: str, variables: dict[str, str]) -> tuple[str, str]:
    found = _ENTRY.fullmatch(line)
    if not found:
        raise ValueError(f"'{line[:60]}' is not NAME=value, nor five time fields and a command")
    schedule = " ".join(found[1].split())
    if schedule.lower() == "@reboot":
        raise ValueError("@reboot is no schedule; let the machine's service manager run it")
    if schedule.lower() == "@every":
        raise ValueError("@every is not cron's; give its job the option every")
    if _SIXTH_FIELD.match(found[2]):
        raise ValueError("it has more than five time fields")
    if re.search(r"\s\\\s*$", line):
        raise ValueError("a backslash does not continue a line in a crontab")
    if "~" in schedule:
        raise ValueError("a random time (~) has no equal; use a fixed one, and jitter")
    if not re.fullmatch(r"[0-9]{0,4}", variables.get("RANDOM_DELAY", "")):
        raise ValueError("its RANDOM_DELAY is not a number of minutes")
    try:
        calendar_of(schedule.encode(), variables.get("CRON_TZ", "").encode() or b"UTC")
    except CommandError as error:
        raise ValueError(str(error).removeprefix("ERR ")) from None
    return schedule, found[2]
