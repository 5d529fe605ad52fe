import os
import re

import pytest

from keydbpy import __version__
from keydbpy.config.settings.general import gil_enabled
from keydbpy.observe.counters import bucket_bound
from tests.support.lua import raw
from tests.support.servers import wait_for


def sections(text):
    return re.findall(r"^# (\w+)\r$", text, re.MULTILINE)


def test_info_names_redis_7_2_and_keydbpy_and_no_other_product(r, server):
    info = r.info()
    versions = {name: info[name] for name in info if name.endswith("_version")}
    del versions["python_version"], versions["lupa_version"]
    assert versions == {"redis_version": "7.2.4", "keydbpy_version": __version__}
    assert info["redis_mode"] == "standalone"
    assert (info["process_id"], info["tcp_port"]) == (server.process.pid, server.port)
    assert (info["server_threads"], info["gil_enabled"]) == (4, gil_enabled())


def test_sections_are_chosen_by_name_in_any_case(wire):
    client = wire()
    assert sections(client("INFO keyspace CPU nonsense")) == ["CPU", "Keyspace"]
    extra = set(sections(client("INFO all"))) - set(sections(client("INFO")))
    assert extra == {"Commandstats", "Latencystats", "Json_core_metrics"}


def test_counts_are_summed_over_the_workers(r, wire):
    clients = [wire() for _ in range(4)]
    r.config_resetstat()
    for client in clients:
        for request in ("SET k v", "GET k", "GET missing", "GET", "LPUSH k x"):
            client(request)
    info = r.info("all")
    assert (info["keyspace_hits"], info["keyspace_misses"], info["total_error_replies"]) == (
        4,
        4,
        8,
    )
    assert (info["cmdstat_get"]["calls"], info["cmdstat_get"]["rejected_calls"]) == (8, 4)
    assert info["cmdstat_lpush"]["failed_calls"] == info["errorstat_WRONGTYPE"]["count"] == 4
    assert list(info["latency_percentiles_usec_set"]) == ["p50", "p99", "p99.9"]
    by_worker = [info[f"worker{index}"]["commands"] for index in range(4)]
    assert sum(by_worker) == info["total_commands_processed"] == 17
    name, (_, calls, _, histogram) = clients[0]("LATENCY HISTOGRAM get")
    assert (name, calls, histogram[-1]) == ("get", ":8", ":8")


def test_the_keyspace_section_counts_keys_and_deadlines(r):
    r.set("a", 1)
    r.set("b", 1, ex=1000)
    sizes = r.info("keyspace")
    assert sizes["db0"].pop("avg_ttl") == pytest.approx(1e6, abs=1e5)
    assert sizes == {"db0": {"keys": 2, "expires": 1, "keys_with_volatile_items": 0}}


def test_rates_follow_the_traffic(r):
    wait_for(lambda: r.info("stats")["instantaneous_ops_per_sec"] > 0)


def test_a_scripts_error_code_cannot_forge_a_field(r, wire):
    r.config_resetstat()
    wire()("EVAL", r"return {err='a:b=c,\n\12\226\128\168# boom'}", 0)
    assert [re.sub("_+$", "", name) for name in r.info("errorstats")] == ["errorstat_a_b_c"]


def test_an_error_code_keeps_bytes_that_are_not_utf8(r, server):
    r.config_resetstat()
    connection = server.socket()
    raw(connection, "EVAL", r"return {err='\255\254BAD boom'}", 0)
    assert b"\r\nerrorstat_\xff\xfeBAD:count=1\r\n" in raw(connection, "INFO", "errorstats")


def test_memory_usage_grows_with_the_value(r):
    r.set("small", "x")
    r.set("large", os.urandom(100_000))
    assert 0 < r.memory_usage("small") < 400
    # It counts the whole block, which the heap rounds up by an eighth at most.
    assert 100_000 < r.memory_usage("large", samples=0) < 112_500
    assert r.memory_usage("missing") is None
    assert r.memory_stats()["keys.count"] == 2


def test_memory_doctor_points_at_a_client_that_holds_much(wire):
    client, hoarder = wire(), wire()
    assert "Clients' buffers" not in client("MEMORY DOCTOR")
    used = int(re.search(r"used_memory:(\d+)", client("INFO memory"))[1])
    hoarder("MULTI")
    hoarder("ECHO", b"x" * max(used // 4, 17 * 2**20))
    assert "Clients' buffers" in client("MEMORY DOCTOR")


@pytest.mark.parametrize(("percentile", "bound"), [(0, 2), (50, 2), (90, 2), (91, 8), (100, 8)])
def test_a_percentile_is_the_bound_of_the_bucket_that_holds_it(percentile, bound):
    assert bucket_bound([0, 90, 0, 10, 0], percentile) == bound


def test_the_memory_of_a_crowd_of_clients_is_added_up_over_ticks(start_server):
    server = start_server()
    r = server.client()
    for _ in range(300):
        server.socket().sendall(b"MULTI\r\nSET k " + b"x" * 10_000 + b"\r\n")
    wait_for(lambda: 3_000_000 <= r.info("memory")["mem_clients_normal"] < 15_000_000)
