"""Seconds from starting the process until it answers, with a million strings to load."""

import time

from bench import report
from bench.contenders import AOF, key, send_all

_SOURCES = {"nothing": (), "snapshot": (), "AOF": AOF}


def add_options(parser):
    pass


def run(contenders, options):
    rows = []
    for source, flags in _SOURCES.items():
        count = 0 if source == "nothing" else int(1_000_000 * options.scale)
        times = []
        for contender in contenders:
            report.progress(f"{source}: {contender.name}")
            with contender.running(*flags) as server:
                send_all(server, map(_write, range(count)))
                if source == "snapshot":
                    server.client().save()
                times.append(time_restart(server, count))
            rows.append({"from": source, "server": contender.name, "seconds": times[-1]})
            if not contender.is_ours:
                rows[-1]["ours over theirs"] = times[0] / times[-1]
    return rows


def _write(number):
    """Every other key has a deadline."""
    return "SET", key(number), b"%032d" % number, *(("EX", 3600) if number % 2 else ())


def time_restart(server, count):
    """Seconds from starting the process until it answers."""
    server.close_clients()
    server.kill()
    started = time.monotonic()
    server.start()
    seconds = time.monotonic() - started
    if server.client().dbsize() != count:
        raise RuntimeError("the server did not load every key")
    return seconds
