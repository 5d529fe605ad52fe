"""What snapshots and the AOF cost, how long a load takes, and whether a replica keeps up."""

import time
from statistics import median

from bench import report
from bench.contenders import AOF, await_link, fill, resident_bytes
from bench.load import background_load, drive, probing
from bench.starts import time_restart
from tests.support.servers import wait_for


def add_options(parser):
    parser.add_argument("--aof-only", action="store_true", help="measure just the AOF's cost")


def run(contenders, options):
    count = int(1_000_000 * options.scale)
    rows = []
    for contender in contenders:
        report.progress(contender.name)
        row = {"server": contender.name} | aof_cost(contender, count // 25)
        if not options.aof_only:
            with contender.running() as server:
                fill(server, count)
                row |= snapshot(server, count) | {"start and load s": time_restart(server, count)}
            row |= replication(contender, count // 2)
        rows.append(row)
    return rows


def aof_cost(contender, requests):
    """The share of SET's speed that is left at `everysec`, from two servers that take turns."""
    row = {}
    with contender.running() as plain, contender.running(*AOF) as logged:
        for pipeline, factor in ((1, 1), (16, 5)):
            work = ("-t", "set", "-r", 100_000, "-d", 32, "-n", requests * factor, "-P", pipeline)
            shares = [drive(logged, *work)["rate"] / drive(plain, *work)["rate"] for _ in range(7)]
            row[f"SET with AOF %, pipeline {pipeline}"] = 100 * median(shares)
    return row


def snapshot(server, count):
    """A peer's forked child is a process of its own, so its memory is not in these figures."""
    client = server.client()
    with background_load(server, "-t", "set", "-r", count, "-d", 32):
        time.sleep(1)
        before = peak = resident_bytes(server)
        started = time.monotonic()
        with probing(server) as waits:
            client.bgsave()
            while client.info("persistence")["rdb_bgsave_in_progress"]:
                peak = max(peak, resident_bytes(server))
                time.sleep(0.02)
    if client.info("persistence")["rdb_last_bgsave_status"] != "ok":
        raise RuntimeError("the snapshot failed")
    return {
        "snapshot s": time.monotonic() - started,
        "longest wait ms": max(waits, default=0.0),
        "memory added %": 100 * (peak - before) / before,
    }


def replication(contender, requests):
    with (
        contender.running("--repl-diskless-sync-delay", 0) as primary,
        contender.running("--replicaof", "127.0.0.1", primary.port) as replica,
    ):
        source, copy = primary.client(), replica.client()
        await_link(copy)
        result = drive(primary, "-t", "set", "-n", requests, "-r", 100_000, "-d", 32)
        ended = time.monotonic()
        source.set("end", 1)
        wait_for(lambda: copy.exists("end"), "the replica to catch up")
        behind = (time.monotonic() - ended) * 1000
        if source.info("stats")["sync_full"] != 1 or source.dbsize() != copy.dbsize():
            raise RuntimeError("the replica lost the stream")
        return {"SET/s with a replica": result["rate"], "replica behind ms": behind}
