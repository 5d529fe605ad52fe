"""SLOWLOG, COMMANDLOG and LATENCY."""

from itertools import accumulate
from statistics import mean

from keydbpy.commands.arguments import optional_last
from keydbpy.config.settings.observation import LATENCY_MONITOR_THRESHOLD
from keydbpy.engine.call import Call
from keydbpy.engine.command import DECLARED, command
from keydbpy.engine.engine import Engine
from keydbpy.engine.stats import HISTOGRAM
from keydbpy.observe.commandlog import CommandLogs
from keydbpy.observe.counters import rows
from keydbpy.observe.latency import Spikes
from keydbpy.observe.slowlog import SlowLog
from keydbpy.protocol.numbers import INT64_MAX, integer_between
from keydbpy.protocol.replies import OK, CommandError, Reply, Verbatim, to_text

_SLOWLOG = "admin loading stale"
_LATENCY = "admin noscript loading stale"
_LOG_NAMES = "<SLOW | LARGE-REQUEST | LARGE-REPLY>"
_BAR_WIDTH = 50


@command(
    "slowlog|get",
    "[count]",
    -2,
    _SLOWLOG,
    about="Return the latest entries; -1 is all.",
    uses=(SlowLog,),
)
def slowlog_get(slow_log: SlowLog, call: Call, args: list[bytes]) -> Reply:
    word = optional_last(args, 2)
    return _entries(slow_log, 10 if word is None else _count(word))


@command("slowlog|len", "", 2, _SLOWLOG, about="Count the slow log's entries.", uses=(SlowLog,))
def slowlog_len(slow_log: SlowLog, call: Call, args: list[bytes]) -> Reply:
    return len(slow_log)


@command("slowlog|reset", "", 2, _SLOWLOG, about="Empty the slow log.", uses=(SlowLog,))
def slowlog_reset(slow_log: SlowLog, call: Call, args: list[bytes]) -> Reply:
    slow_log.clear()
    return OK


@command(
    "commandlog|get", f"count {_LOG_NAMES}", 4, _SLOWLOG,
    about="Return a log's latest entries; -1 is all.", uses=(CommandLogs,),
)  # fmt: skip
def commandlog_get(logs: CommandLogs, call: Call, args: list[bytes]) -> Reply:
    count = _count(args[2])
    return _entries(_log_named(logs, args[3]), count)


@command(
    "commandlog|len", _LOG_NAMES, 3, _SLOWLOG, about="Count a log's entries.", uses=(CommandLogs,)
)
def commandlog_len(logs: CommandLogs, call: Call, args: list[bytes]) -> Reply:
    return len(_log_named(logs, args[2]))


@command("commandlog|reset", _LOG_NAMES, 3, _SLOWLOG, about="Empty a log.", uses=(CommandLogs,))
def commandlog_reset(logs: CommandLogs, call: Call, args: list[bytes]) -> Reply:
    _log_named(logs, args[2]).clear()
    return OK


@command(
    "latency|latest",
    "",
    2,
    _LATENCY,
    about="Return each event's latest and longest spike.",
    uses=(Spikes,),
)
def latency_latest(spikes: Spikes, call: Call, args: list[bytes]) -> Reply:
    events = spikes.events()
    return [[event, *samples[-1], worst] for event, (samples, worst) in events.items()]


@command("latency|history", "event", 3, _LATENCY, about="Return an event's spikes.", uses=(Spikes,))
def latency_history(spikes: Spikes, call: Call, args: list[bytes]) -> Reply:
    samples, _ = spikes.events().get(args[2], ([], 0))
    return [list(sample) for sample in samples]


@command(
    "latency|reset",
    "[event [event ...]]",
    -2,
    _LATENCY,
    about="Forget events' spikes.",
    uses=(Spikes,),
)
def latency_reset(spikes: Spikes, call: Call, args: list[bytes]) -> Reply:
    return spikes.reset(args[2:])


@command("latency|graph", "event", 3, _LATENCY, about="Draw an event's spikes.", uses=(Spikes,))
def latency_graph(spikes: Spikes, call: Call, args: list[bytes]) -> Reply:
    samples, worst = spikes.events().get(args[2], ([], 0))
    event = to_text(args[2])
    if not samples:
        raise CommandError(f"ERR No samples available for event '{event}'")
    heights = [milliseconds for _, milliseconds in samples]
    lines = [f"{event} - high {max(heights)} ms, low {min(heights)} ms (all time high {worst} ms)"]
    for second, milliseconds in samples:
        bar = "#" * max(1, milliseconds * _BAR_WIDTH // max(heights))
        lines.append(f"{call.now() // 1000 - second:>7}s ago {milliseconds:>7} ms {bar}")
    return _text(lines)


@command("latency|doctor", "", 2, _LATENCY, about="Sum the spikes up in words.", uses=(Spikes,))
def latency_doctor(spikes: Spikes, call: Call, args: list[bytes]) -> Reply:
    threshold = call.config[LATENCY_MONITOR_THRESHOLD]
    lines = [
        f"{event.decode()}: {len(samples)} spike(s), {mean(ms for _, ms in samples):.0f} ms on "
        f"average and {worst} ms at worst."
        for event, (samples, worst) in spikes.events().items()
    ]
    if lines:
        return _text([*lines, "SLOWLOG GET names the slow commands and jobs."])
    if threshold:
        return _text([f"Nothing has taken {threshold} ms or more."])
    return _text(["Spikes are not recorded. Use CONFIG SET latency-monitor-threshold <ms>."])


@command(
    "latency|histogram",
    "[command [command ...]]",
    -2,
    _LATENCY,
    about="Count commands' calls by how long they took.",
    uses=(Engine,),
)
def latency_histogram(engine: Engine, call: Call, args: list[bytes]) -> Reply:
    names = {to_text(arg.lower()) for arg in args[2:]}
    chosen = [
        found
        for name, found in DECLARED.items()
        if not names or name in names or name.partition("|")[0] in names
    ]
    return {
        name: {"calls": sum(row[HISTOGRAM:]), "histogram_usec": _cumulative(row[HISTOGRAM:])}
        for name, row in rows(engine, chosen).items()
        if any(row[HISTOGRAM:])
    }


def _count(text: bytes) -> int:
    return integer_between(text, -1, INT64_MAX, "ERR count should be greater than or equal to -1")


def _entries(log: SlowLog, count: int) -> Reply:
    return [list(entry) for entry in log.latest(None if count < 0 else count)]


def _log_named(logs: CommandLogs, name: bytes) -> SlowLog:
    if name.lower() not in logs.by_name:
        raise CommandError(
            "ERR type should be one of the following: slow, large-request, large-reply"
        )
    return logs.by_name[name.lower()]


def _cumulative(histogram: list[int]) -> dict[int, int]:
    running = enumerate(accumulate(histogram))
    return {1 << bucket: total for bucket, total in running if histogram[bucket]}


def _text(lines: list[str]) -> Verbatim:
    return Verbatim("".join(f"{line}\n" for line in lines).encode())
