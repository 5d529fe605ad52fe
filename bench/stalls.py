"""The longest wait of a request while the data grows, and while a million keys expire at once."""

import time

from bench import report
from bench.contenders import fill
from bench.load import drive, probing
from tests.support.servers import wait_for


def add_options(parser):
    pass


def run(contenders, options):
    rows = []
    for name, case, count in (("growing", grow, 5_000_000), ("expiring", expire, 1_000_000)):
        for contender in contenders:
            report.progress(f"{name}: {contender.name}")
            with contender.running() as server:
                row = case(server, int(count * options.scale))
                rows.append({"case": name, "server": contender.name} | row)
    return rows


def grow(server, count):
    started = time.monotonic()
    result = drive(server, "-t", "set", "-n", count, "-r", 2**31 - 1, "-d", 32, "-P", 16, "-c", 8)
    seconds = time.monotonic() - started
    return {"keys": server.client().dbsize(), "seconds": seconds, "longest wait ms": result["max"]}


def expire(server, count):
    client = server.client()
    deadline = time.time() + 2 + count / 100_000
    fill(server, count, 32, "PXAT", int(deadline * 1000))
    if client.dbsize() != count:
        raise RuntimeError("filling the server took past the keys' deadline")
    time.sleep(max(0.0, deadline - time.time() - 0.2))
    with probing(server) as waits:
        wait_for(lambda: client.dbsize() == 0, "the keys to expire", 300)
    return {"keys": count, "seconds": time.time() - deadline, "longest wait ms": max(waits)}
