"""The work per second of CPU of a cluster's node, as a ratio to this server outside a cluster."""

from contextlib import contextmanager

from bench import throughput
from bench.contenders import Contender
from bench.workloads import GROUPS
from tests.support.servers import free_port, wait_for


class Node(Contender):
    """A cluster by itself, so that it checks each request's slot and redirects none."""

    @contextmanager
    def running(self, *flags):
        joining = ("--cluster-enabled", "yes", "--cluster-port", free_port())
        with super().running(*joining, *flags) as server:
            client = server.client()
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
            wait_for(lambda: b"state:ok" in client.execute_command("CLUSTER", "INFO"), "the node")
            yield server


def add_options(parser):
    parser.add_argument("--rounds", type=int, default=5)


def run(contenders, options):
    alone = contenders[0]
    pair = [Node(f"{alone.name}, in a cluster", alone.program, alone.flags), alone]
    workloads = GROUPS["core"] + GROUPS["script"]
    return [row for each in workloads for row in throughput.compare(pair, each, options)]
