"""When a module's code may run."""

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
