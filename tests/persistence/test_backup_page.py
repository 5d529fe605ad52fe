"""Follows the steps of docs/backup.md."""

import re
import shlex
import subprocess
from contextlib import redirect_stdout
from io import StringIO

import pytest

from keydbpy.check.inspection import check
from keydbpy.cli.main import main
from tests.support.sentinels import is_following
from tests.support.servers import ROOT, WAIT_SECONDS, free_port, wait_for


class Reader:
    """Runs the page's next block at each call, on ports of its own."""

    def __init__(self, start_server, redis_cli, directory):
        self.blocks = re.findall(
            r"^```sh\n(.*?)^```", (ROOT / "docs/backup.md").read_text(), re.M | re.S
        )
        self.server = None
        self._ports = {"6379": str(free_port()), "6380": str(free_port())}
        self._start_server = start_server
        self._directory = directory
        self._redis_cli = redis_cli

    def __call__(self):
        with redirect_stdout(StringIO()) as output:
            for line in self.blocks.pop(0).splitlines():
                self._run(*[self._ports.get(word, word) for word in shlex.split(line)])
        return output.getvalue()

    def _run(self, program, *words):
        place = ["-p", self._ports["6379"]]
        if program == "keydbpy-server":
            self._start(words)
        elif program == "keydbpy":
            assert main([*place, *words]) == 0
        elif program == "keydbpy-check":
            (path,) = words
            assert check(str(self._directory / path), False, False)
        else:
            command = [self._redis_cli, "-e", *place] if program == "redis-cli" else [program]
            subprocess.check_output([*command, *words], cwd=self._directory, timeout=WAIT_SECONDS)

    def _start(self, words):
        assert words[0] == "--dir"
        port = words[words.index("--port") + 1] if "--port" in words else self._ports["6379"]
        directory = self._directory / words[1]
        self.server = self._start_server(*words[2:], directory=directory, port=int(port))


def add_overdue_one_shot(r, name):
    r.execute_command(
        "JOB", "SET", name, "AT", 1000, "EVAL", "redis.call('INCR', KEYS[1])", 1, f"{name}:runs"
    )


@pytest.mark.slow
def test_the_steps_back_up_restore_and_upgrade(start_server, peer, tmp_path):
    step = Reader(start_server, peer("redis-cli"), tmp_path)
    step()
    r = step.server.client()
    r.set("k", "backed up")
    r.config_set("cron-enabled", "no")
    add_overdue_one_shot(r, "send-invoice")
    add_overdue_one_shot(r, "left-in")
    assert "is sound" in step()
    r.config_set("cron-enabled", "yes")
    wait_for(lambda: r.exists("send-invoice:runs", "left-in:runs") == 2)
    r.set("k", "spoilt")

    step()
    assert step.server.process.wait(WAIT_SECONDS) == 0
    step()
    r = step.server.client()
    assert sorted(r.keys()) == [b"k", b"left-in", b"send-invoice"]
    assert "send-invoice" in step()
    wait_for(lambda: r.get("left-in:runs") == b"1", "the one-shot that was left in to run again")
    restored = [b"backed up", b"1", None]
    assert r.mget("k", "left-in:runs", "send-invoice:runs") == restored

    step()
    assert step.server.process.wait(WAIT_SECONDS) == 0
    assert "is sound" in step()
    old = step.server
    step()
    wait_for(lambda: is_following(step.server, old))
    step()
    wait_for(lambda: is_following(old, step.server))
    assert step.server.client().mget("k", "left-in:runs", "send-invoice:runs") == restored
    assert step.blocks == []
