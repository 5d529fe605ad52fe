"""Runs many seeds of the simulation, and stops at the first that fails."""

import argparse
import logging
import sys
import traceback
from collections import Counter

from tests.simulation import resharding
from tests.simulation.bus_scenarios import converge_many, run_history
from tests.simulation.crowd import Crowd
from tests.simulation.scenario import SeedFailed, run_seed

parser = argparse.ArgumentParser("tools/simulate", description=__doc__)
parser.add_argument("--seeds", type=int, default=10_000, help="how many (default 10000)")
parser.add_argument("--first", type=int, default=0, help="the first seed (default 0)")
parser.add_argument(
    "--crowd", action="store_true", help="one server's workers and locks, not crashes and replicas"
)
parser.add_argument("--tasks", action="store_true", help="tasks and runners, in place of scripts")
parser.add_argument("--bus", action="store_true", help="a cluster's bus: partitions and elections")
parser.add_argument(
    "--nodes", type=int, help="form one cluster of so many buses, and measure its traffic"
)
parser.add_argument("--resharding", action="store_true", help="a cluster, and a slot that moves")
options = parser.parse_args()
cluster, counts = resharding.formed_world() if options.resharding else None, Counter()

if options.bus or options.nodes:
    logging.disable()
if options.nodes:
    for name, figure in converge_many(options.nodes).items():
        print(f"{figure} {name}")
    sys.exit()

for done, seed in enumerate(range(options.first, options.first + options.seeds), 1):
    try:
        if options.bus:
            run_history(seed)
        elif options.resharding:
            counts += resharding.run_forked(seed, cluster)
        elif options.crowd:
            Crowd(seed).run()
        else:
            run_seed(seed, options.tasks)
    except SeedFailed as failure:
        traceback.print_exception(failure.__cause__)
        sys.exit(str(failure))
    except AssertionError:
        traceback.print_exc()
        sys.exit(f"seed {seed} failed")
    if done % 100 == 0 or done == options.seeds:
        print(f"{done} of {options.seeds} seeds passed", flush=True)
for what, count in sorted(counts.items()):
    print(f"{count:7} {what}")
