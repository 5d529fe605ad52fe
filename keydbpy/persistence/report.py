"""`INFO persistence`."""

from keydbpy.persistence.attempts import Attempts
from keydbpy.persistence.persistence import Persistence


def fields(persistence: Persistence) -> dict[str, object]:
    return {**_loading(persistence), **_snapshots(persistence), **_aof(persistence)}


def reset(persistence: Persistence) -> None:
    persistence.saver.attempts.count = persistence.rewriter.attempts.count = 0


def _loading(persistence: Persistence) -> dict[str, object]:
    if persistence.loaded:
        return {"loading": 0, "async_loading": 0}
    done, total = persistence.loader.loaded_bytes(), persistence.loader.total_bytes
    elapsed_ms = persistence.engine.clock.now_ms() - persistence.load_started_ms
    return {
        "loading": 1,
        "async_loading": 0,
        "loading_start_time": persistence.load_started_ms // 1000,
        "loading_total_bytes": total,
        "loading_loaded_bytes": done,
        "loading_loaded_perc": f"{100 * done / max(total, 1):.2f}",
        "loading_eta_seconds": elapsed_ms * (total - done) // done // 1000 if done else 1,
    }


def _snapshots(persistence: Persistence) -> dict[str, object]:
    saver = persistence.saver
    busy, save = saver.busy, saver.running
    snapshot = persistence.rewriter.snapshot if save is None else save.snapshot
    return {
        "current_save_keys_processed": snapshot.keys_done if snapshot else 0,
        "current_save_keys_total": snapshot.keys_total if snapshot else 0,
        "rdb_changes_since_last_save": saver.unsaved_changes() if persistence.loaded else 0,
        "rdb_bgsave_in_progress": int(busy),
        "rdb_last_save_time": saver.last_save,
        "rdb_last_bgsave_status": _status(saver.attempts),
        "rdb_last_bgsave_time_sec": saver.attempts.last_seconds,
        "rdb_current_bgsave_time_sec": saver.attempts.seconds_so_far() if busy else -1,
        "rdb_saves": saver.attempts.count,
        "rdb_last_load_keys_loaded": persistence.keys_loaded,
    }


def _aof(persistence: Persistence) -> dict[str, object]:
    rewriter, aof = persistence.rewriter, persistence.aof
    attempts = rewriter.attempts
    busy = rewriter.is_busy()
    found: dict[str, object] = {
        "aof_enabled": int(persistence.aof_enabled()),
        "aof_rewrite_in_progress": int(busy),
        "aof_rewrite_scheduled": int(not busy and rewriter.is_overdue()),
        "aof_last_rewrite_time_sec": attempts.last_seconds,
        "aof_current_rewrite_time_sec": attempts.seconds_so_far() if rewriter.snapshot else -1,
        "aof_last_bgrewrite_status": _status(attempts),
        "aof_rewrites": attempts.count,
        "aof_rewrites_consecutive_failures": attempts.failures_in_a_row,
        "aof_last_write_status": "err" if aof.store.fault.present else "ok",
    }
    if persistence.aof_enabled():
        journal = persistence.engine.journal
        found["aof_current_size"] = aof.size()
        found["aof_base_size"] = aof.base_size
        found["aof_buffer_length"] = max(journal.appended - journal.committed, 0)
    return found


def _status(attempts: Attempts) -> str:
    return "err" if attempts.failures_in_a_row else "ok"
