"""Kills real servers, then fails them over by Sentinel, and checks the jobs after each round."""

import argparse
import random
import shutil
import tempfile
from functools import partial
from pathlib import Path

from tests.chaos import resharding, tasks
from tests.chaos.rounds import failover_rounds, kill_rounds
from tests.support.sentinels import WatchedPair

parser = argparse.ArgumentParser("tools/chaos", description=__doc__)
parser.add_argument("--kills", type=int, default=100, help="rounds of kill -9 (default 100)")
parser.add_argument("--failovers", type=int, default=20, help="failovers (default 20)")
parser.add_argument("--tasks", action="store_true", help="tasks and runners, in place of scripts")
parser.add_argument("--resharding", action="store_true", help="a cluster, while slots move")
parser.add_argument(
    "--jobs", type=int, help="how many (default 1000, 8 tasks, or 120 in a cluster)"
)
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
options = parser.parse_args()

say = partial(print, flush=True)
chance = random.Random(options.seed)
directory = Path(tempfile.mkdtemp(prefix="keydbpy-chaos-"))
say(f"Seed {options.seed}. After a failure, the files and logs stay in {directory}")
jobs = options.jobs or (8 if options.tasks else 120 if options.resharding else 1000)
if options.resharding:
    with resharding.six_nodes(directory, timeout_ms=4000) as servers:
        resharding.failover_rounds(servers, options.failovers, jobs, chance, say)
elif options.kills:
    rounds = tasks.kill_rounds if options.tasks else kill_rounds
    rounds(directory / "kills", options.kills, jobs, chance, say)
if options.failovers and not options.resharding:
    with WatchedPair(directory / "failovers", down_after_ms=3000) as pair:
        if options.tasks:
            tasks.failover_rounds(pair, directory, options.failovers, jobs, chance, say)
        else:
            failover_rounds(pair, options.failovers, jobs, chance, say)
shutil.rmtree(directory)
if options.tasks:
    say("Each slot had one outcome, no stale token was taken, and no task stopped.")
else:
    say("No run was doubled, and no job stopped.")
