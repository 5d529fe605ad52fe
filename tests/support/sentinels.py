"""A primary, a replica and three stock sentinels, on loopback."""

from pathlib import Path

import redis

from tests.support.servers import KEYDBPY, Server, peer_program, wait_for

NAME = "main"


def sentinel_program():
    try:
        return peer_program("redis-sentinel")
    except FileNotFoundError:
        return peer_program("valkey-sentinel")


def with_config_file(directory, lines, program, *flags):
    """Sentinel rewrites its own file, and has servers rewrite theirs."""
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "server.conf"
    path.write_text("".join(f"{line}\n" for line in lines))
    return Server(directory, *flags, program=[*program, str(path)])


def replication_info(server):
    with redis.Redis("127.0.0.1", server.port, socket_timeout=60) as client:
        return client.info("replication")


def is_following(replica, primary):
    info = replication_info(replica)
    return info.get("master_port") == primary.port and info["master_link_status"] == "up"


class WatchedPair:
    """A context manager, which ends all its processes on the way out."""

    def __init__(self, directory, down_after_ms, sentinels=3):
        directory = Path(directory)
        first = with_config_file(directory / "a", [], KEYDBPY, "--server-threads", 2)
        follow = [f"replicaof 127.0.0.1 {first.port}"]
        second = with_config_file(directory / "b", follow, KEYDBPY, "--server-threads", 3)
        watch = [
            f"sentinel monitor {NAME} 127.0.0.1 {first.port} {sentinels // 2 + 1}",
            f"sentinel down-after-milliseconds {NAME} {down_after_ms}",
            f"sentinel failover-timeout {NAME} {3 * down_after_ms}",
        ]
        self.servers = [first, second]
        self.sentinels = [
            with_config_file(directory / f"sentinel{number}", watch, [sentinel_program()])
            for number in range(sentinels)
        ]

    def __enter__(self):
        try:
            for server in self.servers:
                server.start()
            wait_for(lambda: is_following(*reversed(self.servers)), "the first sync")
            for sentinel in self.sentinels:
                sentinel.start()
            self.wait_until_whole()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.sentinels + self.servers:
            process.close_clients()
            process.kill()

    def roles(self):
        """(primary, replica), as the first sentinel sees them."""
        port = self._ask(self.sentinels[0], redis.Redis.sentinel_master)["port"]
        return tuple(sorted(self.servers, key=lambda server: server.port != port))

    def wait_for_promotion(self, replica):
        wait_for(lambda: self.roles()[0] is replica, "the sentinels to promote the replica")

    def wait_until_whole(self):
        """Until the replica is in sync and every sentinel could fail over to it."""
        wait_for(self._is_whole, "the sentinels to see a healthy pair", 180)

    def _is_whole(self):
        primary, replica = self.roles()
        for sentinel in self.sentinels:
            seen = self._ask(sentinel, redis.Redis.sentinel_master)
            replicas = self._ask(sentinel, redis.Redis.sentinel_slaves)
            if (seen["port"], seen["flags"]) != (primary.port, "master"):
                return False
            if seen["num-other-sentinels"] < len(self.sentinels) - 1:
                return False
            if [(one["flags"], one["master-link-status"]) for one in replicas] != [("slave", "ok")]:
                return False
        return is_following(replica, primary)

    def _ask(self, sentinel, question):
        with redis.Redis("127.0.0.1", sentinel.port, socket_timeout=60, protocol=2) as client:
            return question(client, NAME)
