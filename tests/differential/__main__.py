"""Compares this server with a real peer on generated commands, and with itself after a restart."""

import argparse
import sys
import tempfile
from itertools import chain
from pathlib import Path

from tests.differential.sequence import OUR_FLAGS, REDIS_FLAGS, across_restart, against_redis
from tests.differential.templates import FOR_PEER
from tests.support.servers import Server, peer_program


def main():
    parser = argparse.ArgumentParser(prog="tools/differential", description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="how many sequences (200)")
    parser.add_argument("--first", type=int, default=0, help="the first seed (0)")
    parser.add_argument("--length", type=int, default=3000, help="commands in a sequence (3000)")
    parser.add_argument(
        "--peer", choices=FOR_PEER, default="redis-server", help="whose commands (redis-server)"
    )
    options = parser.parse_args()
    try:
        program = peer_program(options.peer)
    except FileNotFoundError as error:
        sys.exit(str(error))
    found = 0
    for seed in range(options.first, options.first + options.seeds):
        with tempfile.TemporaryDirectory(prefix="keydbpy-differential-") as directory:
            found += _run(Path(directory), program, seed, options.length, FOR_PEER[options.peer])
        print(f"seed {seed} is done; {found} difference(s) so far", flush=True)
    sys.exit(1 if found else 0)


def _run(directory, program, seed, length, templates):
    ours = Server(directory / "ours", "--server-threads", 4, *OUR_FLAGS)
    redis = Server(directory / "redis", *REDIS_FLAGS, program=[program])
    found = 0
    try:
        ours.start()
        redis.start()
        for difference in chain(
            against_redis(ours, redis, seed, length, templates),
            across_restart(ours, redis, seed, length // 4),
        ):
            print(difference, flush=True)
            found += 1
    finally:
        for server in (ours, redis):
            server.close_clients()
            server.kill()
        if "Traceback" in ours.log():
            print(ours.log())
            found += 1
    return found


if __name__ == "__main__":
    main()
