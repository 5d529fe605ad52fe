"""Runs three primaries and three replicas to try things on. Each line of input kills a primary."""

import argparse
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support import clusters
from tests.support.servers import Server, wait_for

NODES = 6
FLAGS = (
    "--cluster-enabled", "yes", "--cluster-node-timeout", 3000, "--appendonly", "yes",
    "--server-threads", 2,
)  # fmt: skip


def show(nodes):
    lines = clusters.lines(nodes[0])
    ports = {clusters.id_of(node): node.port for node in nodes}
    for node_id, port in ports.items():
        line = lines[node_id]
        role = f"replica of {ports.get(line.primary)}" if "slave" in line.flags else "primary"
        print(f"  {port}  {role}  {' '.join(line.slots)}".rstrip())
    print("Press Enter to kill a primary, or Ctrl-C to stop.", flush=True)


def fail_over(nodes):
    old = next(filter(clusters.is_primary, nodes))
    old_id, rest = clusters.id_of(old), [node for node in nodes if node is not old]
    old.kill()
    print(f"Killed {old.port}. Waiting for the election...", flush=True)
    wait_for(lambda: not clusters.lines(rest[0])[old_id].slots, "a replica to take over")
    print(f"A replica has taken over. Bringing {old.port} back...", flush=True)
    old.start()
    clusters.settle(nodes)
    clusters.await_sync(old)


def run(first_port, directory):
    print(f"Starting {NODES} nodes. Files and logs in {directory}", flush=True)
    with ExitStack() as running:
        ports = range(first_port, first_port + NODES)
        nodes = [Server(Path(directory, str(port)), *FLAGS, port=port) for port in ports]
        for node in nodes:
            running.callback(node.kill)
            node.start(wait=False)
        for node in nodes:
            # Its own log is the proof. Whoever answers on its port may be another server.
            wait_for(lambda node=node: _is_ready(node), "a node to start")
        clusters.form(nodes[: NODES // 2], nodes[NODES // 2 :])
        print(f"Try: redis-cli -c -p {first_port} SET greeting hello")
        show(nodes)
        for _ in sys.stdin:
            fail_over(nodes)
            show(nodes)
        # With no input to read, as in the background, it runs until it is told to stop.
        signal.pause()


def _is_ready(node):
    if node.process.poll() is not None:
        sys.exit(f"{node.log().strip()}\nChoose other ports with --port.")
    return "Ready to accept connections" in node.log()


def main():
    parser = argparse.ArgumentParser("tools/cluster", description=__doc__)
    parser.add_argument("--port", type=int, default=7000, help="the first of six (default 7000)")
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as directory:
        run(port, directory)


if __name__ == "__main__":
    main()
