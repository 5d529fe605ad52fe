from itertools import count
from random import Random

import pytest

from keydbpy.cluster.nodes_file import NodesFile
from keydbpy.cluster.packets import Place
from keydbpy.cluster.view import span
from keydbpy.config.files import ConfigError
from tests.simulation.bus import Buses
from tests.simulation.disk import SimulatedDisk, Storage

A, B, C, SHARD = "a" * 40, "b" * 40, "c" * 40, "5" * 40
# As Redis 7.2 and this server write it.
FILE = f"""\
{A} 10.0.0.1:6379@16379,a.example,tls-port=6380,nodename=first,shard-id={SHARD} myself,master - 0 0 3 connected 0-99 200 [7->-{C}] [300-<-{C}]
{B} ::1:7000@17000,,tls-port=0,shard-id={SHARD} slave,fail,nofailover {A} 0 0 3 disconnected
{C} :0@0,,tls-port=0,shard-id={C} master,noaddr - 0 0 4 disconnected 300-16383
vars currentEpoch 9 lastVoteEpoch 8
"""  # noqa: E501


def load(text, tls_first=False):
    file = NodesFile(SimulatedDisk(Storage(Random(0))), "nodes.conf")
    file.save(text)
    return file.load(tls_first, 1, Random(0))


@pytest.mark.parametrize("saved", [FILE, "\ufeff" + FILE.replace("\n", "\r\n\r\n")])
def test_a_file_is_read_and_written_back_the_same(saved):
    topology = load(saved)
    assert topology.myself.slots == span(0, 99) | span(200, 200)
    assert topology.members[B].place == Place("::1", 7000, 0, 17000)
    host = Buses().add()
    host.cut_power()
    host.configure(port=6379, tls_port=6380, cluster_announce_hostname="a.example")
    host.configure(cluster_announce_human_nodename="first")
    NodesFile(SimulatedDisk(host.storage), "nodes.conf").save(saved)
    host.start()
    assert host.storage.files["nodes.conf"].synced.decode() == FILE


@pytest.mark.parametrize(
    ("address", "tls_first", "place"),
    [
        ("h:7000", False, Place("h", 7000, 0, 17000)),
        ("h:7000@7001", True, Place("h", 0, 7000, 7001)),
        ("h:7000@7001,,tcp-port=5", False, Place("h", 5, 7000, 7001)),
        ("h:7000@7001,,client-ipv4=1.2.3.4,tls-port=6", True, Place("h", 7000, 6, 7001)),
    ],
)
def test_the_addresses_of_older_and_newer_servers_are_read(address, tls_first, place):
    assert load(f"{A} {address} myself,master - 0 0 1 connected", tls_first).myself.place == place


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("myself,", "", "no line has the flag 'myself'"),
        ("noaddr", "myself", "line 3: a node is listed twice"),
        ("noaddr", "odd", "line 3: unknown flag 'odd'"),
        ("300-16383", "99-16383", "line 3: the slots 99-16383 .* another owner"),
        ("300-16383", "300-16384", "line 3: invalid slot '16384'"),
        ("@17000", "@70000", "line 2: invalid port"),
        ("::1:7000", "nowhere", "line 2: invalid address"),
        (f"nofailover {A}", "nofailover x", "line 2: invalid node id 'x'"),
        (" 0 0 3 disconnected", "", "line 2: a node has at least 8 fields"),
        ("myself,master", "myself,slave", "line 1: this node is a replica, but of no other"),
        ("Epoch 8", "Epoch -1", "line 4: invalid epoch"),
        ("Epoch 8", "Epoch", "line 4: a variable has no value"),
    ],
)
def test_a_mistake_names_its_line_and_its_cause(old, new, fault):
    with pytest.raises(ConfigError, match=f"'nodes.conf': {fault}"):
        load(FILE.replace(old, new))


def test_what_gossip_has_taught_is_on_disk_a_second_later():
    world = Buses()
    host = world.form()[-1]
    world.run_for(1100)
    before = host.picture()
    host.cut_power()
    assert host.start().picture() == before


def test_a_power_cut_at_any_step_of_a_save_leaves_the_old_file_or_the_new():
    outcomes = set()
    for steps in count():
        host = Buses(seed=steps).add()
        identity, host.disk.fuse = host.id, steps
        host.order(lambda operator: operator.slots.add([(0, 9)]))
        is_acknowledged = host.bus is not None
        host.cut_power()
        host.start()
        assert host.id == identity
        outcomes.add(host.myself.slots)
        if is_acknowledged:
            break
    assert host.myself.slots == span(0, 9)
    assert outcomes == {0, span(0, 9)}
