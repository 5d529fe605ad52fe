"""Runs fuzzers for a while each. A finding is printed with the seed and case that gave it."""

import argparse
import faulthandler
import logging
import random
import resource
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from tests.fuzz import live, parsers

FUZZERS = {
    "requests": parsers.Requests,
    "dump": parsers.Payloads,
    "rdb": parsers.Snapshots,
    "aof": parsers.AppendOnlyFiles,
    "config": parsers.ConfigFiles,
    "acl": parsers.AclRules,
    "wire": live.DamagedBytes,
    "commands": live.Commands,
}
MAX_FINDINGS = 20
MAX_CASE_SECONDS = 120
# Python reserves far more than it uses. The servers inherit this limit.
MAX_ADDRESS_SPACE = 8 * 2**30


@contextmanager
def opened(name, directory):
    fuzzer = FUZZERS[name](directory)
    try:
        yield fuzzer
    finally:
        if isinstance(fuzzer, live.LiveFuzzer):
            fuzzer.close()


def chance_for(seed, case):
    return random.Random(f"{seed}/{case}")


def fuzz(name, seed, seconds):
    """Returns how many findings there were."""
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as directory, opened(name, Path(directory)) as fuzzer:
        stop_at = time.monotonic() + seconds
        while time.monotonic() < stop_at and outcomes["findings"] < MAX_FINDINGS:
            case = outcomes.total()
            faulthandler.dump_traceback_later(MAX_CASE_SECONDS, exit=True)
            try:
                accepted = fuzzer.case(chance_for(seed, case))
                assert peak_resident() < live.MAX_RESIDENT, "over the cap on memory"
                outcomes["accepted" if accepted else "refused"] += 1
            except Exception:
                outcomes["findings"] += 1
                print(f"{name}, seed {seed}, case {case}:\n{traceback.format_exc()}", flush=True)
        faulthandler.cancel_dump_traceback_later()
    print(f"{name}: {outcomes.total()} cases, {dict(outcomes)}", flush=True)
    return outcomes["findings"]


def peak_resident():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main():
    parser = argparse.ArgumentParser("tools/fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(FUZZERS)}")
    parser.add_argument("--seconds", type=float, default=600, help="for each; 600 by default")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    if unknown := set(options.names) - FUZZERS.keys():
        parser.error(f"no fuzzer is called {unknown.pop()}")
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MAX_ADDRESS_SPACE, MAX_ADDRESS_SPACE))
    logging.getLogger().setLevel(logging.ERROR)
    print(f"seed {options.seed}", flush=True)
    return int(
        sum(fuzz(name, options.seed, options.seconds) for name in options.names or FUZZERS) > 0
    )


if __name__ == "__main__":
    sys.exit(main())
