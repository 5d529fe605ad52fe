import os
import pty
import re
import signal
import subprocess
import sys

from keydbpy.cli.top import summarise
from tests.support.servers import wait_for


def test_a_frame_shows_workers_lateness_and_the_jobs_that_matter(cli, job, r):
    job("later")
    job("broken", "EVERY", 10, script="return {err = 'no luck'}")
    wait_for(lambda: r.info("cron")["cron_jobs_failing"])
    frame = cli("top", "--interval", "1ms").out
    assert "2 job(s): 1 active, 0 paused, 1 failing" in frame
    assert re.findall(r"^(\d) +\d+", frame, re.MULTILINE) == list("0123")
    assert re.search(r"LATE UP TO.*\n.* \d+[mu]?s +\d+ +#", frame)
    assert re.search(r"^later +in ", frame, re.MULTILINE)
    assert re.search(r"^broken +\d+ +no luck", frame, re.MULTILINE)
    assert cli("top", "--json", "--interval", "1ms").json()["slowest"][0]["name"] == "broken"


def test_rates_come_from_two_readings_and_survive_a_reset():
    def reading(first, second, runs):
        workers = {"worker0": {"commands": first}, "worker1": {"commands": second}}
        return {"server_threads": 2, "cron_runs": runs, **workers}

    frame = summarise(reading(100, 500, 10), reading(300, 0, 16), 2.0)
    assert (frame["commands-per-second"], frame["runs-per-second"]) == ([100, 0], 3)


def test_on_a_terminal_it_redraws_through_a_restart_until_it_is_interrupted(start_server):
    server = start_server("--server-threads", 1)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-P", "-m", "keydbpy.cli", "-p", str(server.port), "top"]
    process = subprocess.Popen(
        [*command, "--interval", "10ms"],
        stdout=terminal,
        env={**os.environ, "TERM": "xterm"},
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        drawn = b""
        while drawn.count(b"UPCOMING") < 3:
            drawn += os.read(screen, 65536)
        server.kill()
        while b"trying again" not in drawn:
            drawn += os.read(screen, 65536)
        server.start()
        while b"UPCOMING" not in drawn.rpartition(b"trying again")[2]:
            drawn += os.read(screen, 65536)
        process.send_signal(signal.SIGINT)
        while b"\x1b[?1049l" not in drawn:
            drawn += os.read(screen, 65536)
        assert process.wait() == 0
    finally:
        process.kill()
        os.close(screen)
        os.close(terminal)
