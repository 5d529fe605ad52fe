"""What the settings make this node say of itself."""

from keydbpy.cluster.packets import Place
from keydbpy.cluster.topology import Topology
from keydbpy.config.config import Config
from keydbpy.config.settings import cluster
from keydbpy.config.settings.network import PORT
from keydbpy.config.settings.tls import TLS_PORT


def bus_port(config: Config) -> int:
    port = config[TLS_PORT if config[cluster.TLS_CLUSTER] else PORT]
    return config[cluster.CLUSTER_PORT] or port + cluster.BUS_PORT_OFFSET


class Announcements:
    def __init__(self, topology: Topology, config: Config) -> None:
        self._topology = topology
        self._config = config
        # The listener stays where it is if `tls-cluster` changes.
        self._bus_port = bus_port(config)
        self._announced_ip = ""

    def refresh(self) -> bool:
        """Says whether anything has changed."""
        config, myself = self._config, self._topology.myself
        ip = config[cluster.CLUSTER_ANNOUNCE_IP]
        place = Place(
            ip if ip or self._announced_ip else myself.place.ip,
            config[cluster.CLUSTER_ANNOUNCE_PORT] or config[PORT],
            config[cluster.CLUSTER_ANNOUNCE_TLS_PORT] or config[TLS_PORT],
            config[cluster.CLUSTER_ANNOUNCE_BUS_PORT] or self._bus_port,
        )
        self._announced_ip = ip
        traits = (
            place,
            config[cluster.CLUSTER_ANNOUNCE_HOSTNAME],
            config[cluster.CLUSTER_ANNOUNCE_HUMAN_NODENAME],
            config[cluster.CLUSTER_REPLICA_NO_FAILOVER],
        )
        if traits == (myself.place, myself.hostname, myself.name, myself.never_takes_over):
            return False
        myself.place, myself.hostname, myself.name, myself.never_takes_over = traits
        self._topology.changed()
        return True

    def note_reached_at(self, ip: str, is_meeting: bool) -> None:
        """A node learns its own address from those that dial it."""
        myself = self._topology.myself
        if not self._announced_ip and ip != myself.place.ip and (is_meeting or not myself.place.ip):
            myself.place = myself.place._replace(ip=ip)
            self._topology.changed()
