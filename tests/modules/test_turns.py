"""When a module's code may run."""

import re

import pytest

from tests.support.servers import wait_for
from tests.support.wire import Wire

pytestmark = pytest.mark.compiled


def test_a_command_does_not_wait_for_a_script_from_inside_that_script(start_hosting):
    server = start_hosting("--server-threads", 1, "--busy-reply-threshold", 600_000)
    script, module, other = Wire(server), Wire(server), Wire(server)
    script.send("EVAL", "while true do redis.call('get', KEYS[1]) end", "1", "k")
    wait_for(lambda: "cmdstat_get" in other("INFO commandstats"), "the script to run")
    module.send("ex.call v SET k 1")
    other("PING")
    assert other("SCRIPT KILL") == "+OK"
    assert "killed" in script.read()
    assert module.read() == "+OK"


def test_timers_and_threads_wait_while_writes_are_paused(start_hosting):
    server = start_hosting(mode=["count"])
    send = Wire(server)
    wait_for(lambda: send("GET counted"), "the thread")
    assert send("CLIENT PAUSE 600000 WRITE") == "+OK"
    before = send("GET counted")
    send("ex.later 0")
    for _ in range(300):
        assert send("ex.call v MGET counted rung") == [before, None]
    send("CLIENT UNPAUSE")
    wait_for(lambda: send("GET rung") and send("GET counted") != before, "both to go on")


@pytest.mark.parametrize(
    "files", [("--appendonly", "yes"), ("--appendonly", "no", "--save", "9 9")]
)
def test_a_thread_writes_nothing_before_the_load_or_after_the_last_save(start_hosting, files):
    def counts():
        return [int(count) for count in re.findall(r"counted (\d+)", server.log())]

    server = start_hosting(*files, mode=["count"])
    wait_for(counts, "the thread")
    assert server.stop() == 0
    first_run = len(counts())
    server.start()
    wait_for(lambda: len(counts()) > first_run, "the thread")
    assert server.stop() == 0
    assert counts() == list(range(1, len(counts()) + 1))
