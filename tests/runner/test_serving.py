"""Real runners against real servers."""

import json
import signal
from itertools import accumulate

import pytest

from tests.support.runners import Runner, history, is_alive
from tests.support.servers import wait_for

# It notes its process, and then waits for a file that is named by the payload.
WAITING = 'echo $$ >> started; go=$(cat); until [ -e "$go" ]; do sleep 0.02; done; echo finished'
FILE = f"""
[queues.waiting]
command = {json.dumps(["sh", "-c", WAITING])}
lease = "1500ms"
concurrency = 2

[queues.limited]
command = ["sleep", "100"]
timeout = "50ms"
"""


@pytest.fixture
def client(server):
    return server.client(protocol=3, decode_responses=True)


@pytest.fixture
def runner_of(tmp_path):
    (tmp_path / "runner.toml").write_text(FILE)
    runners = []

    def start(server):
        name = f"runner{len(runners)}"
        runners.append(Runner(tmp_path / "runner.toml", "-p", server.port, name=name).start())
        return runners[-1]

    yield start
    for runner in runners:
        runner.kill()
        assert "Traceback" not in runner.log(), runner.log()


@pytest.fixture
def started(tmp_path):
    """Waits until that many programs have started, and returns their processes."""
    (tmp_path / "started").touch()

    def pids():
        return [int(line) for line in (tmp_path / "started").read_text().split()]

    return lambda count: wait_for(lambda: len(pids()) >= count and pids(), "a program to start")


def open_run(client, name, queue="waiting", *options):
    client.execute_command("JOB", "SET", name, "EVERY", 3_600_000, *options, "TASK", queue, name)
    client.execute_command("JOB", "RUN", name)


def outcomes(client, name, count=1):
    runs = wait_for(lambda: len(found := history(client, name)) >= count and found, "an outcome")
    return [(run["status"], run["result"] or run["error"]) for run in runs]


def test_leases_are_renewed_and_stale_or_slow_work_is_stopped(
    server, client, runner_of, started, tmp_path
):
    runner = runner_of(server)
    open_run(client, "kept")
    started(1)
    open_run(client, "killed")
    _, killed = started(2)
    open_run(client, "third")
    open_run(client, "slow", "limited")
    assert outcomes(client, "slow") == [("failed", "stopped by the queue's timeout of 0.05s")]
    assert len(started(2)) == 2, "the concurrency is 2"

    def lease_end():
        return client.execute_command("JOB", "INFO", "kept")["open-runs"][0]["until"]

    first_end = lease_end()
    client.execute_command("JOB", "KILL", "killed")
    wait_for(lambda: not is_alive(killed) and lease_end() > first_end)
    runner.wait_for_log("dropped")
    started(3)

    runner.process.terminate()
    runner.wait_for_log("finishing 2 task(s)")
    (tmp_path / "kept").touch()
    assert outcomes(client, "kept") == [("ok", "finished")]
    runner.process.send_signal(signal.SIGINT)
    assert runner.wait() == 0
    assert not is_alive(started(3)[2])
    assert "stopped and handed back" in runner.log()
    assert outcomes(client, "third")[0][0] == "lost"


def test_a_backlog_is_done_once_each_and_never_more_at_a_time_than_allowed(
    server, client, runner_of, tmp_path
):
    script = "echo + >> log; cat >> done; echo - >> log"
    (tmp_path / "runner.toml").write_text(
        f"[queues.q]\ncommand = {json.dumps(['sh', '-c', script])}\nconcurrency = 3"
    )
    for number in range(15):
        client.execute_command("JOB", "SET", number, "IN", 0, "TASK", "q", f"{number}\n")
    runner_of(server)
    wait_for(lambda: client.dbsize() == 0, "the backlog to be done")
    assert sorted(map(int, (tmp_path / "done").read_text().split())) == list(range(15))
    steps = [1 if step == "+" else -1 for step in (tmp_path / "log").read_text().split()]
    assert max(accumulate(steps)) <= 3


def test_a_killed_runner_takes_its_work_along_and_another_repeats_it(
    server, client, runner_of, started, tmp_path
):
    first = runner_of(server)
    open_run(client, "backup")
    [abandoned] = started(1)
    runner_of(server)
    first.kill()
    wait_for(lambda: not is_alive(abandoned), "the work to end with its runner")
    (tmp_path / "backup").touch()
    assert [status for status, _ in outcomes(client, "backup", 2)] == ["lost", "ok"]


def test_work_that_ends_while_the_server_is_down_is_reported_afterwards(
    start_server, runner_of, started, tmp_path
):
    (tmp_path / "runner.toml").write_text(FILE.replace("1500ms", "100s"))
    server = start_server("--server-threads", 2)
    runner = runner_of(server)
    open_run(server.client(), "backup")
    [pid] = started(1)
    server.kill()
    (tmp_path / "backup").touch()
    wait_for(lambda: not is_alive(pid))
    client = server.start().client(protocol=3, decode_responses=True)
    assert outcomes(client, "backup") == [("ok", "finished")]
    assert started(1) == [pid]
    assert "cannot take tasks, and will keep trying" in runner.log()
