import sys

import pytest

from tests.support.servers import wait_for
from tests.support.wire import Wire


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.parametrize("listen", ["SUBSCRIBE news", "XREAD BLOCK 0 STREAMS {a}s $"])
def test_news_of_a_script_that_ends_after_the_disk_failed_stays_unsent(start_server, listen):
    server = start_server("--busy-reply-threshold", 0)
    listener, script, writer = Wire(server), Wire(server), Wire(server)
    listener.send(listen)
    if listen.startswith("SUB"):
        listener.read()
    else:
        wait_for(lambda: "blocked_clients:1" in writer("INFO clients"))
    server.limit_file_size(50_000)
    code = (
        "redis.call('XADD', '{a}s', '*', 'f', 'secret') redis.call('PUBLISH', 'news', 'secret') "
        "redis.log(redis.LOG_WARNING, 'begun') "
        "repeat until redis.call('INFO', 'persistence'):find('aof_last_write_status:err')"
    )
    script.send("EVAL", code, 0)
    wait_for(lambda: "begun" in server.log())
    assert writer("SET", "b", "x" * 100_000).startswith("-MISCONF")
    # A turn on every worker, so that none still takes the fault for new.
    for _ in range(8):
        Wire(server)("INFO server")
    assert str(listener.read()).startswith("-MISCONF")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_messages_that_reveal_no_write_still_flow_after_the_disk_failed(start_server):
    server = start_server()
    listener = Wire(server)
    listener("SUBSCRIBE news")
    server.limit_file_size(50_000)
    assert Wire(server)("SET", "b", "x" * 100_000).startswith("-MISCONF")
    for _ in range(8):
        Wire(server)("INFO server")
    assert Wire(server)("PUBLISH news hello") == ":1"
    assert listener.read() == ["message", "news", "hello"]
