"""Tuning settings of Redis, Valkey and KeyDB that have no meaning here.

Config files and tools set them, so they are checked and remembered. They change nothing.
"""

from typing import Any

from keydbpy.config.setting import (
    Setting,
    parse_boolean,
    parse_bytes,
    parse_integer,
    parse_text,
    render_boolean,
)

# By the reason that they have no effect: names (aliases after a slash) and Redis's defaults.
_BY_REASON: dict[str, dict[str, bool | int | str]] = {
    "values are not stored in Redis's encodings": {
        "hash-max-listpack-entries/hash-max-ziplist-entries": 512,
        "hash-max-listpack-value/hash-max-ziplist-value": 64,
        "list-max-listpack-size/list-max-ziplist-size": -2,
        "list-compress-depth": 0,
        "set-max-intset-entries": 512,
        "set-max-listpack-entries": 128,
        "set-max-listpack-value": 64,
        "zset-max-listpack-entries/zset-max-ziplist-entries": 128,
        "zset-max-listpack-value/zset-max-ziplist-value": 64,
        "activerehashing": True,
        "enable-async-rehash": True,
        "hash-seed": "",
        "semi-ordered-set-bucket-size": 0,
    },
    "Python manages the memory": {
        "activedefrag": False,
        "active-defrag-cycle-max": 25,
        "active-defrag-cycle-min": 1,
        "active-defrag-cycle-us": 500,
        "active-defrag-ignore-bytes": 100 * 2**20,
        "active-defrag-max-scan-fields": 1000,
        "active-defrag-threshold-lower": 10,
        "active-defrag-threshold-upper": 100,
        "jemalloc-bg-thread": True,
        "disable-thp": True,
        "lazyfree-lazy-eviction": False,
        "lazyfree-lazy-expire": False,
        "lazyfree-lazy-server-del": False,
        "lazyfree-lazy-user-del": False,
        "lazyfree-lazy-user-flush": False,
        "replica-lazy-flush/slave-lazy-flush": False,
        "maxmemory-eviction-tenacity": 10,
        "force-eviction-percent": 0,
        "scratch-file-path": "",
    },
    "clients are limited one by one, by their query and output buffer limits": {
        "maxmemory-clients": "0",
        "maxclients-reserved": 0,
    },
    "threads and timers are arranged differently": {
        "hz": 10,
        "dynamic-hz": True,
        "active-expire-effort": 1,
        "io-threads": 1,
        "io-threads-do-reads": False,
        "events-per-io-thread": 2,
        "prefetch-batch-max-size": 16,
        "prefetch-enabled": True,
        "enable-async-commands": False,
        "multithread-load-enabled": False,
        "time-thread-priority": False,
        "max-snapshot-slip": 400,
        "server-thread-affinity": "false",
        "min-clients-per-thread": 20,
        "active-client-balancing": True,
        "replica-weighting-factor": 2,
        "server_cpulist/server-cpulist": "",
        "bio_cpulist/bio-cpulist": "",
        "aof_rewrite_cpulist/aof-rewrite-cpulist": "",
        "bgsave_cpulist/bgsave-cpulist": "",
        "loading-process-events-interval-bytes": 2 * 2**20,
        "loading-process-events-interval-keys": 8192,
        "overload-protect-percent": 0,
        "max-new-connections-per-cycle": 10,
        "max-new-tls-connections-per-cycle": 1,
    },
    "the process does not manage this; use the service manager": {
        "set-proc-title": True,
        "proc-title-template": "{title} {listen-addr} {server-mode}",
        "oom-score-adj": "no",
        "oom-score-adj-values": "0 200 800",
        "syslog-enabled": False,
        "syslog-ident": "redis",
        "syslog-facility": "local0",
        "crash-log-enabled": True,
        "crash-memcheck-enabled": True,
        "use-exit-on-panic": False,
        "watchdog-period": 0,
        "socket-mark-id": 0,
        "bind-source-addr": "",
    },
    "the log has one plain form": {
        "always-show-logo": False,
        "enable-motd": False,
        "hide-user-data-from-log": True,
        "ignore-warnings": "",
        "log-format": "legacy",
        "log-timestamp-format": "legacy",
    },
    "the server always behaves in one way": {
        "locale-collate": "",
        "lua-replicate-commands": True,
        "max-rand-count": 2**62 - 1,
        "mptcp": False,
        "soft-shutdown": False,
        "extended-redis-compatibility": False,
        "propagation-error-behavior": "ignore",
        "sanitize-dump-payload": "no",
        "shutdown-on-sigint": "default",
        "shutdown-on-sigterm": "default",
        "shutdown-timeout": 10,
        "tls-session-caching": True,
        "tls-session-cache-size": 20480,
        "tls-session-cache-timeout": 300,
        "replica-ignore-maxmemory/slave-ignore-maxmemory": True,
    },
    "files are written in one way": {
        "aof-rewrite-incremental-fsync": True,
        "aof-timestamp-enabled": False,
        "aof-use-rdb-preamble": True,
        "no-appendfsync-on-rewrite": False,
        "rdb-save-incremental-fsync": True,
        "rdb-del-sync-files": False,
        "rdbchecksum": True,
        "rdbcompression": True,
        "rdb-version-check": "strict",
        "allow-rdb-resize-op": True,
        "aof-disable-auto-gc": False,
        "key-load-delay": 0,
        "rdb-key-save-delay": 0,
        "use-fork": False,
    },
    "a full sync works in one way": {
        "dual-channel-replication-enabled": False,
        "repl-disable-tcp-nodelay": False,
        "repl-mptcp": False,
        "enable-keydb-fastsync": False,
        "repl-diskless-load": "disabled",
        "repl-diskless-sync": True,
        "repl-diskless-sync-delay": 5,
        "repl-diskless-sync-max-replicas": 0,
        "replica-ignore-disk-write-errors": False,
    },
    "there is no cluster mode": {
        "cluster-allow-pubsubshard-when-down": True,
        "cluster-allow-reads-when-down": False,
        "cluster-allow-replica-migration": True,
        "cluster-announce-bus-port": 0,
        "cluster-announce-client-ipv4": "",
        "cluster-announce-client-ipv6": "",
        "cluster-announce-client-port": 0,
        "cluster-announce-client-tls-port": 0,
        "cluster-announce-human-nodename": "",
        "cluster-announce-hostname": "",
        "cluster-announce-ip": "",
        "cluster-announce-port": 0,
        "cluster-announce-tls-port": 0,
        "cluster-blacklist-ttl": 60,
        "cluster-config-file": "nodes.conf",
        "cluster-config-save-behavior": "sync",
        "cluster-databases": 1,
        "cluster-manual-failover-timeout": 5000,
        "cluster-link-sendbuf-limit": 0,
        "cluster-migration-barrier": 1,
        "cluster-node-timeout": 15000,
        "cluster-port": 0,
        "cluster-replica-no-failover/cluster-slave-no-failover": False,
        "cluster-replica-validity-factor/cluster-slave-validity-factor": 10,
        "cluster-require-full-coverage": True,
        "cluster-preferred-endpoint-type": "ip",
        "cluster-slot-stats-enabled": False,
        "cluster-slot-migration-log-max-len": 1000,
        "slot-migration-max-failover-repl-bytes": 0,
        "availability-zone": "",
        "tls-cluster": False,
    },
    "there is no active replication": {
        "allow-write-during-load": False,
        "multi-master-no-forward": False,
        "replica-quorum": -1,
    },
    "there is no flash storage": {
        "delete-on-evict": False,
        "flash-disable-key-cache": False,
        "force-backlog-disk-reserve": False,
        "maxstorage": 0,
        "repl-backlog-disk-reserve": 0,
        "storage-cache-mode": "writethrough",
        "storage-flush-period": 500,
        "storage-provider-options": "",
    },
    "only slow commands are logged, not large ones": {
        "commandlog-large-reply-max-len": 128,
        "commandlog-large-request-max-len": 128,
        "commandlog-reply-larger-than": 2**20,
        "commandlog-request-larger-than": 2**20,
    },
    "there is no RDMA": {"rdma-bind": "", "rdma-completion-vector": -1, "rdma-rx-size": 2**20},
    "certificates are read again only when a TLS setting is set": {
        "tls-auto-reload-interval": 0,
        "tls-rotation": False,
    },
    "there are no modules": {"enable-module-command": "no"},
}


def _parse_number(value: str) -> int:
    has_unit = value[:1].isdigit() and value[-1:].isalpha()
    return parse_bytes(value) if has_unit else parse_integer(value)


def _inert(spellings: str, default: Any, reason: str) -> Setting[Any]:
    name, *aliases = spellings.split("/")
    is_flag, is_text = isinstance(default, bool), isinstance(default, str)
    parse = parse_boolean if is_flag else parse_text if is_text else _parse_number
    render = render_boolean if is_flag else str
    return Setting(
        name, default, reason, parse, render, tuple(aliases), many_words=is_text, inert=True
    )


INERT = [
    _inert(spellings, default, reason)
    for reason, group in _BY_REASON.items()
    for spellings, default in group.items()
]
