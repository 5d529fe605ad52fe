import gc
import os
from pathlib import Path

import pytest

QUEUE = '[queues.q]\ncommand = ["true"]\n'
HOOK = '[queues.q]\nhttp = "http://127.0.0.1/hook"\n'


@pytest.fixture
def check(run):
    def check_(text):
        Path("runner.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return run("runner", "runner.toml", "--check")

    return check_


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_means_the_same(check, encoding):
    saved = (QUEUE + HOOK.replace(".q", ".r") + "\n \n").replace("\n", "\r\n").encode(encoding)
    assert check(saved) == (0, "runner.toml: 2 queue(s), no mistakes\n", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# later", "no queues"),
        ("[queues.q\n", "line 1"),
        (QUEUE + "[queue.r]", "unexpected 'queue'"),
        ("[queues]\nq = 1", "queue 'q': a queue is a table"),
        (QUEUE.replace(".q", ".a.b"), 'needs quotes: [queues."a.b"]'),
        (QUEUE.replace(".q", '.""'), "a queue's name has 1 to 256 bytes"),
        ("[queues.q]", "queue 'q': a queue needs exactly one of command, http and python"),
        (HOOK + 'python = "a:b"', "exactly one of command, http and python"),
        (HOOK.replace("http =", "url ="), "unknown option 'url'; did you mean 'http'?"),
        ('[queues.q]\ncommand = "ls -l"', "command: it must be a list"),
        ('[queues.q]\ncommand = ["sleep", 1]', "command: each word must be in quotes"),
        ('[queues.q]\ncommand = ["ls -l"]', "no program 'ls -l' on the PATH; each word"),
        ('[queues.q]\ncommand = ["./runner.toml"]', "runner.toml is not an executable file"),
        ('[queues.q]\ncommand = ["ls", "\\u0000"]', "command: it has a zero byte"),
        (QUEUE + 'env.PATH = "/nowhere"', "no program 'true' on the PATH"),
        (QUEUE + "env.N = 1", "env: N: it must be text"),
        (QUEUE + 'directory = "gone"', "there is no directory"),
        (QUEUE + 'user = "no one"', "user: this machine has no user 'no one'"),
        (QUEUE + "concurrency = 0", "concurrency: it must be from 1 to 1000"),
        (QUEUE + "retries = 3", "retries is an option of a job"),
        (QUEUE + "lease = 30", "lease: '30' is not a duration"),
        (QUEUE + 'secret = "whsec_AAAA"', "secret goes only with http"),
        (HOOK.replace("http://", "file://hush"), "http: it must be a URL"),
        (HOOK.replace("1/", "1:hush/"), "http: it must be a URL"),
        (HOOK + 'secret = "hush hush"', "secret: it must be whsec_ and then base64"),
        (HOOK + 'secret.env = "NOT_SET"', "secret: the environment has no variable NOT_SET"),
        (HOOK + 'headers.A = "hush\\r\\nB: c"', "headers: A: it has a line break"),
        (HOOK + 'headers.Webhook-Id = "1"', "Webhook-Id: the runner sets this header"),
        ('[queues.q]\npython = "app.nightly"', "'app.nightly' is not module:function"),
        ('[queues.q]\npython = "absent:f"', "queue 'q': cannot load absent:f: ModuleNotFound"),
        ('[queues.q]\npython = "os:getpid"', "must be a function that takes one argument"),
        (QUEUE + '[server]\nurl = "http://:hush@h"', "[server]: a URL is redis://"),
        (QUEUE + '[server]\nhost = "h"', "[server]: unknown option 'host'; did you mean 'url'?"),
        (QUEUE + '[server]\nsentinels = ["h:1"]', "sentinels needs primary"),
        (QUEUE + '[server]\nsentinels = ["redis://h"]\nprimary = "m"', "each must be host:port"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_cause(check, text, message):
    status, out, err = check(text)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert err.startswith("keydbpy: runner.toml: ")
    assert message in err
    assert "hush" not in err


@pytest.mark.parametrize(
    ("script", "message"),
    [(b"#!/bin/sh\n", ""), (b"#!/bin/sh\r\n", "CRLF"), (b"ls\n", "#!"), (b"\xef\xbb\xbf#!", "#!")],
)
def test_a_script_that_the_system_could_not_start_is_refused(check, monkeypatch, script, message):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("backup").write_bytes(script)
    Path("backup").chmod(0o755)
    status, _, err = check('[queues.q]\ncommand = ["~/backup"]')
    assert (status, message in err) == (2 if message else 0, True)


def test_all_mistakes_are_reported_together(check):
    err = check(QUEUE + 'lease = "1ms"\nworkers = 2\n[queues.r]\ncommand = ["absent"]').err
    assert [line.split(": ")[2:4] for line in err.splitlines()] == [
        ["queue 'q'", "lease"],
        ["queue 'q'", "unknown option 'workers'; did you mean 'concurrency'?"],
        ["queue 'r'", "command"],
    ]


def test_only_root_can_run_a_queue_as_another_user(check, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    assert "only a runner that is root can act as 'root'" in check(QUEUE + 'user = "root"').err


def test_a_server_that_turns_the_runner_away_ends_it(cli, r):
    Path("runner.toml").write_text(QUEUE)
    r.execute_command("ACL", "SETUSER", "reader", "on", ">pw", "~*", "+@read")
    try:
        assert cli("runner", "runner.toml", "--user", "reader", "-a", "wrong").status == 3
        status, _, err = cli("runner", "runner.toml", "--user", "reader", "-a", "pw")
        assert (status, "no permissions" in err) == (1, True)
    finally:
        r.acl_deluser("reader")
    assert any(each is r for each in gc.get_objects()), "the collector was left frozen"
