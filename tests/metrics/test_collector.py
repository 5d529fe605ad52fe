import http.client
import re
import socket
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import ROOT, Server, free_port, lasting_server, wait_for


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    port = free_port()
    flags = ("--server-threads", 2, "--metrics-port", port, "--metrics-jobs", 5)
    with lasting_server(tmp_path_factory.mktemp("metrics"), *flags) as server:
        yield server.client(), port


def scrape(port):
    """Each sample's value, by its name and its labels' values."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/metrics")
    families = text_string_to_metric_families(connection.getresponse().read().decode())
    connection.close()
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_follow_commands_keys_and_jobs(measured):
    r, port = measured
    r.flushall()
    r.config_resetstat()
    r.set("k", "v", ex=1000)
    r.execute_command("JOB", "SET", "bad", "EVERY", 5, "LIMIT", 3, "EVAL", "error('x')", 0)
    wait_for(lambda: not r.exists("bad"))
    r.execute_command("JOB", "SET", "idle", "EVERY", 5, "PAUSED", "EVAL", "return 1", 0)
    samples = scrape(port)
    expected = {
        ("keydbpy_command_calls_total", "set"): 1,
        ("keydbpy_db_keys", "0"): 2,
        ("keydbpy_db_expiring_keys", "0"): 1,
        ("keydbpy_jobs", "paused"): 1,
        ("keydbpy_job_runs_total",): 3,
        ("keydbpy_job_failures_total",): 3,
        ("keydbpy_job_lateness_seconds_bucket", "+Inf"): 3,
        ("keydbpy_scheduler_running",): 1,
        ("keydbpy_aof_ok",): 1,
    }
    assert {name: samples[name] for name in expected} == expected
    assert sum(samples["keydbpy_worker_commands_total", worker] for worker in "01") >= 4


def test_neither_error_codes_nor_plain_scripts_become_series(measured):
    r, port = measured

    def make_names(numbers):
        for number in numbers:
            r.execute_command("KEYDB.CRON", f"job{number}", "REPEAT", 3_600_000, "return 1")
            with pytest.raises(Exception, match="boom"):
                r.eval(f"return {{err = 'CODE{number} boom'}}", 0)

    make_names([0])
    series = scrape(port).keys()
    make_names(range(1, 50))
    assert scrape(port).keys() == series


def test_a_few_jobs_and_queues_have_series_of_their_own(measured):
    r, port = measured
    r.flushall()
    odd = b'a"\n\xff'
    r.execute_command("JOB", "SET", odd, "CRON", "@yearly", "TASK", "q0", "")
    created = r.execute_command("JOB INFO", odd)[b"created"]
    r.execute_command("JOB", "RUN", odd)
    for number in range(20):
        r.execute_command("JOB", "SET", number, "EVERY", 10**9, "TASK", f"q{number}", "")

    def figure(name):
        return scrape(port)[f"keydbpy_named_job_{name}", "0", 'a"\n\\xff']

    assert figure("last_success_timestamp_seconds") == created / 1000
    assert figure("owed_since_timestamp_seconds") == figure("next_run_timestamp_seconds")
    assert scrape(port)["keydbpy_queue_waiting", "0", "q0"] == 1
    r.execute_command("JOB", "KILL", odd)
    assert [figure(name) for name in ("failing", "failures_in_a_row", "runs_total")] == [1, 1, 1]
    names = [name for name, *_ in scrape(port)]
    assert names.count("keydbpy_named_job_paused") == names.count("keydbpy_queue_running") == 5
    r.delete(0)
    assert scrape(port)[("keydbpy_named_job_room",)] == 1
    r.flushall()
    assert scrape(port)[("keydbpy_named_job_room",)] == 5


def test_the_example_alerts_fire_when_they_should(peer):
    command = [peer("promtool"), "test", "rules", "docs/alerts-test.yml"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rules, tests = (
        (ROOT / "docs" / name).read_text() for name in ("alerts.yml", "alerts-test.yml")
    )
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"alertname: (\w+)", tests))


def test_the_example_alerts_and_the_manual_use_metrics_that_exist(measured):
    for request in ("FLUSHALL", "JOB SET j CRON @daily TASK q -", "JOB RUN j", "JOB KILL j"):
        measured[0].execute_command(*request.split())
    names = {name for name, *_ in scrape(measured[1])} | {"keydbpy_primary_link_up"}
    for path in ("docs/alerts.yml", "docs/monitoring.md"):
        used = set(re.findall(r"keydbpy_\w+", (ROOT / path).read_text())) - {"keydbpy_version"}
        assert used
        assert {name for name in used if not {name, f"{name}_bucket"} & names} == set()


def test_the_port_is_open_only_on_the_bound_addresses(measured):
    with socket.socket() as other:
        other.bind(("127.0.0.2", measured[1]))
        other.listen()
        assert scrape(measured[1])


def test_a_taken_port_stops_the_start_with_one_line(measured, tmp_path):
    command = Server(tmp_path, "--metrics-port", measured[1]).command_line()
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert f"port {measured[1]}" in done.stderr


def test_the_library_is_not_loaded_while_metrics_are_off():
    code = "import sys, keydbpy.metrics.wiring; sys.exit('prometheus_client' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0
