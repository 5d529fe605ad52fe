"""Each field of Redis 7.2's INFO is given in its section and its form, or left out on purpose."""

import os
import re

import pytest

from tests.support.lua import raw
from tests.support.servers import lasting_server, wait_for

LEFT_OUT = {
    "there is no C build of Redis": """
        redis_git_sha1 redis_git_dirty redis_build_id atomicvar_api gcc_version""",
    "keys have no shared LRU clock, and expiry does not sample": """
        lru_clock expired_stale_perc slave_expires_tracked_keys""",
    "the heap does not know which of its pages are resident": """
        allocator_resident allocator_rss_ratio allocator_rss_bytes rss_overhead_ratio
        rss_overhead_bytes""",
    "no one thread or loop runs the commands": """
        used_cpu_sys_main_thread used_cpu_user_main_thread eventloop_cycles eventloop_duration_sum
        eventloop_duration_cmd_sum instantaneous_eventloop_cycles_per_sec
        instantaneous_eventloop_duration_usec""",
    "there are no fixed reply buffers, and no queue of fsyncs": """
        reply_buffer_shrinks reply_buffer_expands aof_pending_bio_fsync""",
    "every payload is checked, and a record that fails ends the link": """
        dump_payload_sanitizations unexpected_error_replies""",
}
# An id may be all digits, and the others depend on what has happened.
BY_CHANCE = {"run_id", "master_replid", "master_replid2", "errorstat_ERR"}
FORMS = [r"-?\d+", r"-?\d+\.\d+", r"\d+\.\d+%", r"[\d.]+[BKMGT]", r".*"]


def forms_of(server):
    """By section and field."""
    found = {}
    for line in raw(server.socket(), "INFO").decode().splitlines():
        if line.startswith("#"):
            section = line[2:]
        elif ":" in line:
            name, value = line.split(":", 1)
            found[section, name] = next(form for form in FORMS if re.fullmatch(form, value))
    return found


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    directory = tmp_path_factory.mktemp("info")
    flags = ["--server-threads", "2", "--enable-debug-command", "yes", "--unixsocket", "s"]
    with lasting_server(directory, *flags) as server:
        yield server


def test_no_field_of_redis_is_missing_by_chance(ours, start_redis):
    peer = start_redis("--appendonly", "yes", "--repl-diskless-sync-delay", 0, "--unixsocket", "s")
    left_out = {name for names in LEFT_OUT.values() for name in names.split()}

    def compare():
        given, wanted = forms_of(ours), forms_of(peer)
        missing = {name for (section, name), form in wanted.items() - given.items()}
        assert missing - BY_CHANCE == left_out

    compare()
    primary = start_redis("--repl-diskless-sync-delay", 0)
    for server in (ours, peer):
        server.client().replicaof("127.0.0.1", primary.port)
    for client in (ours.client(), peer.client()):
        wait_for(lambda client=client: client.info()["master_link_status"] == "up")
    try:
        compare()
    finally:
        ours.client().replicaof("NO", "ONE")


def test_replication_s_traffic_is_counted_both_ways(ours, start_redis):
    r, peer = ours.client(), start_redis("--repl-diskless-sync-delay", 0)
    r.set("k", os.urandom(2**20))
    # The way back needs no snapshot.
    for primary, replica, way, size in (
        (ours, peer, "output", 2**21),
        (peer, ours, "input", 2**20),
    ):
        r.config_resetstat()
        writer, reader = primary.client(), replica.client()
        reader.replicaof("127.0.0.1", primary.port)
        wait_for(lambda reader=reader: reader.info()["master_link_status"] == "up")
        writer.set(way, "x" * 2**20)
        wait_for(lambda reader=reader, way=way: reader.exists(way))
        reader.replicaof("NO", "ONE")
        assert 0 < r.info()[f"total_net_repl_{way}_bytes"] - size < 10**5
    r.flushall()


def test_the_listeners_are_described(ours):
    info = ours.client().info("server")
    assert info["listener0"] == {"name": "tcp", "bind": "127.0.0.1", "port": ours.port}
    assert info["listener1"] == {"name": "unix", "bind": "s"}


def test_the_dataset_and_the_time_over_the_limit_follow_the_data(ours):
    r = ours.client()
    r.config_set("maxmemory", "1gb")
    r.set("k", "x" * 2**20)
    info = r.info()
    assert (
        2**20 <= info["used_memory_dataset"] == info["used_memory"] - info["used_memory_overhead"]
    )
    assert info["total_eviction_exceeded_time"] == 0
    r.config_set("maxmemory", "100kb")
    wait_for(lambda: r.info("stats")["current_eviction_exceeded_time"] > 0)
    r.config_set("maxmemory", 0)
    wait_for(lambda: r.info("stats")["current_eviction_exceeded_time"] == 0)
    assert r.info("stats")["total_eviction_exceeded_time"] > 0
    r.flushall()


def test_sweeps_and_frees_in_the_background_are_counted_until_a_reset(ours):
    r = ours.client()
    fill = "for i = 1, 3000 do redis.call('set', '{a}' .. i, 1, 'px', ARGV[1]) end"
    counters = ("expire_cycle_cpu_milliseconds", "lazyfreed_objects")
    r.eval(fill, 0, 10**6)
    r.flushall(asynchronous=True)
    wait_for(lambda: r.eval(fill, 0, 1) or all(r.info()[name] for name in counters))
    r.flushall()
    wait_for(lambda: r.info()["lazyfree_pending_objects"] == 0)
    r.config_resetstat()
    assert [r.info()[name] for name in counters] == [0, 0]


def test_debug_error_returns_its_text_on_one_line(ours):
    assert raw(ours.socket(), "DEBUG", "ERROR", "LOADING a\r\nb") == b"-LOADING a  b\r\n"
