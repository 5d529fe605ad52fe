"""`INFO replication` and `ROLE`, as Redis gives them. Sentinel reads both."""

from keydbpy.config.settings.replication import (
    REPL_BACKLOG_SIZE,
    REPLICA_ANNOUNCED,
    REPLICA_PRIORITY,
    REPLICA_READ_ONLY,
)
from keydbpy.protocol.replies import Reply
from keydbpy.replication.replication import Replication
from keydbpy.replication.upstream import Upstream


def role_reply(replication: Replication) -> Reply:
    upstream = replication.role.upstream
    offset = replication.engine.journal.stream_offset()
    if upstream is not None:
        return [b"slave", *upstream.address, _stage(upstream), offset if upstream.is_up else -1]
    replicas = [
        [replica.address.host, str(replica.address.port), str(replica.acknowledged)]
        for replica in replication.feed.replicas
        if replica.online
    ]
    return [b"master", offset, replicas]


def replication_fields(replication: Replication) -> dict[str, object]:
    upstream = replication.role.upstream
    role = {"role": "master"} if upstream is None else _link_fields(replication, upstream)
    failures = replication.script_failures
    scripts: dict[str, object] = {"master_script_failures": failures.count}
    if failures.count:
        scripts["master_script_last_error"] = failures.last_error
    return {**role, **_replica_fields(replication), **_stream_fields(replication), **scripts}


def sync_counts(replication: Replication) -> dict[str, object]:
    downstream = replication.downstream
    return {
        "sync_full": downstream.full_syncs,
        "sync_partial_ok": downstream.resumed,
        "sync_partial_err": downstream.not_resumed,
    }


def _stage(upstream: Upstream) -> str:
    session = upstream.session
    if session is None:
        return "connect"
    if session.streaming:
        return "connected"
    if session.handshake is None:
        return "connecting"
    return "sync" if session.handshake.accepted else "handshake"


def _link_fields(replication: Replication, upstream: Upstream) -> dict[str, object]:
    engine = replication.engine
    now = engine.clock.monotonic()
    session, stage = upstream.session, _stage(upstream)
    silence = -1 if session is None else int(now - session.last_heard)
    offset = engine.journal.stream_offset()
    fields: dict[str, object] = {
        "role": "slave",
        "master_host": upstream.address.host,
        "master_port": upstream.address.port,
        "master_link_status": "up" if stage == "connected" else "down",
        "master_last_io_seconds_ago": silence if stage == "connected" else -1,
        "master_sync_in_progress": int(stage == "sync"),
        "slave_read_repl_offset": offset,
        "slave_repl_offset": offset,
    }
    download = None if session is None else session.download
    if download is not None:
        fields["master_sync_read_bytes"] = download.bytes_read
        fields["master_sync_last_io_seconds_ago"] = silence
    if stage != "connected":
        since = upstream.down_since
        fields["master_link_down_since_seconds"] = -1 if since is None else int(now - since)
        fields["master_link_error"] = " ".join(upstream.last_error.split())
    fields["slave_priority"] = engine.config[REPLICA_PRIORITY]
    fields["slave_read_only"] = int(engine.config[REPLICA_READ_ONLY])
    fields["replica_announced"] = int(engine.config[REPLICA_ANNOUNCED])
    return fields


def _replica_fields(replication: Replication) -> dict[str, object]:
    now = replication.engine.clock.monotonic()
    replicas = replication.feed.replicas
    fields: dict[str, object] = {"connected_slaves": len(replicas)}
    if replication.role.wants_good_replicas():
        fields["min_slaves_good_slaves"] = replication.feed.good_count()
    for index, replica in enumerate(replicas):
        state = "online" if replica.online else "send_bulk"
        fields[f"slave{index}"] = (
            f"ip={replica.address.host},port={replica.address.port},state={state},"
            f"offset={replica.acknowledged},lag={replica.lag(now)}"
        )
    return fields


def _stream_fields(replication: Replication) -> dict[str, object]:
    history, backlog = replication.feed.history, replication.feed.backlog
    return {
        "master_failover_state": replication.failover.state(),
        "master_replid": history.id.decode(),
        "master_replid2": history.parent.decode(),
        "master_repl_offset": replication.engine.journal.stream_offset(),
        # Redis names the first byte after the branch, counting from 1.
        "second_repl_offset": -1 if history.branched_at < 0 else history.branched_at + 1,
        "repl_backlog_active": int(backlog is not None),
        "repl_backlog_size": replication.engine.config[REPL_BACKLOG_SIZE],
        "repl_backlog_first_byte_offset": 0 if backlog is None else backlog.start + 1,
        "repl_backlog_histlen": 0 if backlog is None else backlog.end - backlog.start,
    }
