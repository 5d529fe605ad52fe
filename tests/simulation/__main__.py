"""Runs many seeds of the simulation, and stops at the first that fails."""

import argparse
import sys
import traceback

from tests.simulation.scenario import SeedFailed, run_seed

parser = argparse.ArgumentParser("tools/simulate", description=__doc__)
parser.add_argument("--seeds", type=int, default=10_000, help="how many (default 10000)")
parser.add_argument("--first", type=int, default=0, help="the first seed (default 0)")
options = parser.parse_args()

for done, seed in enumerate(range(options.first, options.first + options.seeds), 1):
    try:
        run_seed(seed)
    except SeedFailed as failure:
        traceback.print_exception(failure.__cause__)
        sys.exit(str(failure))
    if done % 100 == 0 or done == options.seeds:
        print(f"{done} of {options.seeds} seeds passed", flush=True)
