"""Benchmarks of this server beside its peers. Run nothing else on the machine meanwhile."""

import argparse
import json
import sys
from pathlib import Path

from bench import (
    bounds,
    cluster,
    dashboard,
    documents,
    durability,
    members,
    memory,
    report,
    scaling,
    scheduler,
    sequences,
    stalls,
    starts,
    tasks,
    throughput,
    units,
)
from bench.contenders import contenders

BENCHMARKS = {
    "throughput": throughput,
    "units": units,
    "scheduler": scheduler,
    "tasks": tasks,
    "dashboard": dashboard,
    "stalls": stalls,
    "memory": memory,
    "members": members,
    "sequences": sequences,
    "documents": documents,
    "bounds": bounds,
    "starts": starts,
    "durability": durability,
    "scaling": scaling,
    "cluster": cluster,
}


def main():
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    benchmarks = parser.add_subparsers(dest="benchmark", required=True)
    for name, module in BENCHMARKS.items():
        sub = benchmarks.add_parser(name, help=module.__doc__, description=module.__doc__)
        sub.add_argument(
            "--peer",
            action="append",
            help="redis-server, valkey-server, keydb-server or a path; repeat it for several "
            "(default: valkey-server)",
        )
        sub.add_argument("--workers", type=int, help="this server's (default: its own default)")
        sub.add_argument("--scale", type=float, default=1.0, help="multiplies the amount of work")
        sub.add_argument("--json", type=Path, help="also write the results here")
        module.add_options(sub)
    options = parser.parse_args()
    try:
        servers = contenders(options.peer or ["valkey-server"], options.workers)
        rows = BENCHMARKS[options.benchmark].run(servers, options)
    except (FileNotFoundError, RuntimeError) as error:
        sys.exit(f"bench/run: {error}")
    print(report.table(rows))
    if options.json:
        options.json.write_text(json.dumps({"machine": report.machine(), "rows": rows}, indent=1))


if __name__ == "__main__":
    main()
