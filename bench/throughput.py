"""Requests per second of server CPU, latency and memory, under redis-benchmark."""

import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from bench import report
from bench.contenders import await_link, cpu_seconds, fill, resident_bytes
from bench.load import CLIENTS, background_load, drive
from bench.workloads import GROUPS, SCRIPT


def add_options(parser):
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--only", help="just the workloads whose label starts with this")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tenfold", action="store_true", help="with ten times the data")
    parser.add_argument("--chart", type=Path, help="write the ratios here, as SVG")
    parser.add_argument("--flame", type=Path, help="write the first workload's flame graph here")


def run(contenders, options):
    if unknown := set(options.groups) - set(GROUPS):
        raise RuntimeError(f"no such group: {', '.join(sorted(unknown))}")
    workloads = [
        replace(workload, keys=workload.keys * (10 if options.tenfold else 1))
        for group in options.groups or GROUPS
        for workload in GROUPS[group]
        if workload.label.lower().startswith((options.only or "").lower())
    ]
    if options.flame:
        record_flame_graph(contenders[0], workloads[0], options.flame)
    rows = []
    for number, workload in enumerate(workloads, 1):
        report.progress(f"[{number}/{len(workloads)}] {workload.label}")
        rows += compare(contenders, workload, options)
    if options.chart:
        draw(options.chart, rows, contenders[1:])
    return rows


def compare(contenders, workload, options):
    """All servers stay up, and take turns, so that a slow spell of the machine hits them alike."""
    requests = max(int(workload.requests * options.scale), CLIENTS * workload.pipeline)
    with ExitStack() as stack:
        servers = [prepare(stack, contender, workload) for contender in contenders]
        rounds = [
            [measure(server, workload, requests) for server in servers]
            for _ in range(options.rounds + 1)
        ][1:]
        sizes = [resident_bytes(server) for server in servers]
    rows = []
    for index, contender in enumerate(contenders):
        own = [results[index] for results in rounds]
        rates = [result["rate"] for result in own]
        row = {
            "workload": workload.label,
            "server": contender.name,
            "requests/s": median(rates),
            "spread %": 100 * (max(rates) - min(rates)) / median(rates),
            "CPU µs": median(result["cpu"] for result in own),
            "p50 ms": median(result["p50"] for result in own),
            "p99 ms": median(result["p99"] for result in own),
            "p99.9 ms": median(result["p999"] for result in own),
            "RSS MB": sizes[index] // 2**20,
            "errors": sum(result["errors"] for result in own),
        }
        if index:
            row["our ratio"] = median(each[index]["cpu"] / each[0]["cpu"] for each in rounds)
        rows.append(row)
    return rows


def prepare(stack, contender, workload):
    if contender.is_ours and workload.workers:
        contender = contender.with_flags("--server-threads", workload.workers)
    server = stack.enter_context(contender.running(*workload.flags))
    fill(server, workload.keys, workload.size)
    server.client().script_load(SCRIPT)
    if workload.replica:
        server.client().config_set("repl-diskless-sync-delay", 0)
        replica = stack.enter_context(contender.running("--replicaof", "127.0.0.1", server.port))
        await_link(replica.client())
    return server


def measure(server, workload, requests):
    client = server.client()
    for name in ("mylist", "myset", "myzset", "mystream"):
        client.delete(name)
    if workload.small:
        client.flushall()
    if filling := workload.filling(requests):
        drive(server, *filling)
    client.config_resetstat()
    before = cpu_seconds(client)
    result = drive(server, *workload.arguments(requests))
    spent = cpu_seconds(client) - before
    info = client.info("all")
    client.close()
    calls = info.get(f"cmdstat_{workload.command}", {"calls": 0})["calls"]
    if calls < requests:
        raise RuntimeError(f"{workload.label}: the server counted {calls} of {requests} requests")
    return result | {"cpu": spent / calls * 1e6, "errors": info["total_error_replies"]}


def draw(path, rows, peers):
    ratios = {
        f"against {peer.name}": [row["our ratio"] for row in rows if row["server"] == peer.name]
        for peer in peers
    }
    labels = list(dict.fromkeys(row["workload"] for row in rows))
    report.chart(path, "Requests per second of server CPU (1 is level)", labels, ratios)


def record_flame_graph(ours, workload, path):
    """py-spy cannot read every free-threaded build; `tools/setup` can make a standard one."""
    if _profile(ours, workload, path):
        return
    report.progress("py-spy cannot read this Python, so the standard build is profiled instead")
    root = Path(__file__).resolve().parent.parent
    standard = "KEYDBPY_VENV=.venv-standard KEYDBPY_PYTHON=${KEYDBPY_STANDARD_PYTHON:-python3.11}"
    subprocess.run(f"{standard} KEYDBPY_COMPILE=0 tools/setup", shell=True, cwd=root, check=True)
    program = (str(root / ".venv-standard/bin/python"), *ours.program[1:])
    if not _profile(replace(ours, program=program), workload, path):
        raise RuntimeError("py-spy could not attach; it may need root")


def _profile(contender, workload, path):
    with ExitStack() as stack:
        server = prepare(stack, contender, workload)
        stack.enter_context(background_load(server, *workload.arguments(workload.requests)))
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--duration", "5"]
        spy += ["--pid", str(server.process.pid), "--output", path]
        return subprocess.run(spy, capture_output=True).returncode == 0
