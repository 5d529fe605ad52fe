"""Each handler as a runner file makes it, without a server."""

import asyncio
import json
import os
import threading
from contextlib import closing
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from keydbpy.cli import runnerfile
from keydbpy.runner import children
from keydbpy.runner.task import KEPT_BYTES, Outcome, Task
from tests.support.runners import is_alive
from tests.support.servers import free_port, wait_for

TASK = Task("q", b"night\0ly\r\nX: \xff", b"0a-1b", b"beef", 1806220800000, 2, b"")
AWKWARD = b"$(touch made); `touch made`\r\nX-Made: 1\r\n\r\n\0\xff"
SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
APP = """
import asyncio, os, pathlib, time

class Hopeless(Exception):
    final = True

def work(run):
    if run.payload == b"exit":
        os._exit(7)
    if run.payload == b"hopeless":
        raise Hopeless("no such customer")
    return [os.getpid(), run.due, 1 / run.json()]

async def echo(run):
    await asyncio.sleep(0)
    return run.payload.hex()

def hang(run):
    try:
        pathlib.Path("pid").write_text(f"{os.getpid()}\\n")
        time.sleep(100)
    finally:
        pathlib.Path("tidied").touch()

async def hang_async(run):
    try:
        pathlib.Path("pid").write_text(f"{os.getpid()}\\n")
        await asyncio.sleep(100)
    finally:
        pathlib.Path("tidied").touch()
"""


@pytest.fixture
def with_handler(tmp_path):
    """Runs `use(handler)` with the open handler of a queue that has these options."""
    (tmp_path / "app.py").write_text(APP)

    def run(options, use):
        async def main():
            async with handler.opened():
                return await use(handler)

        (tmp_path / "runner.toml").write_text(f"[queues.q]\n{options}")
        with closing(children.Guard()) as guard:
            handler = runnerfile.read(tmp_path / "runner.toml", guard).queues[0].handler
            return asyncio.run(main())

    return run


@pytest.fixture
def outcomes(with_handler):
    def of(options, *payloads):
        async def use(handler):
            return [await handler.do(replace(TASK, payload=payload)) for payload in payloads]

        return with_handler(options, use)

    return of


@pytest.fixture
def endpoint():
    """Its `requests` are (path, headers, body). A body that is a number is the status to give."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.requests.append((self.path, dict(self.headers), body))
            if body == b"nonsense":
                self.wfile.write(b"SSH-2.0\r\n\r\n")
                return
            self.send_response(int(body) if body.isdigit() else 200)
            self.send_header("location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"answer " * {b"204": 0, b"500": 1000}.get(body, 1))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/hook?key=hush"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def shell(script):
    return f"command = {json.dumps(['sh', '-c', script])}\n"


def test_a_program_reads_the_payload_and_never_runs_it(outcomes, tmp_path):
    payload = AWKWARD * 100_000
    assert outcomes(shell("cat > got"), payload) == [Outcome(True, b"")]
    assert (tmp_path / "got").read_bytes() == payload
    assert not (tmp_path / "made").exists()


def test_a_program_gets_the_facts_but_not_the_secrets_of_others(outcomes, monkeypatch):
    for name in ("REDISCLI_AUTH", "HOOK", "DB", "PLAIN"):
        monkeypatch.setenv(name, SECRET if name == "HOOK" else name.lower())
    facts = "$KEYDBPY_QUEUE $KEYDBPY_JOB $KEYDBPY_ID $KEYDBPY_TOKEN $KEYDBPY_DUE $KEYDBPY_ATTEMPT"
    options = shell(f'printf %s "{facts} [$REDISCLI_AUTH$HOOK$DB] $PLAIN $MINE"')
    options += 'env.MINE.env = "DB"\n[queues.r]\nhttp = "http://127.0.0.1"\nsecret.env = "HOOK"'
    [outcome] = outcomes(options, b"")
    assert outcome.text == b"q night\\x00ly\r\nX: \xff 0a-1b beef 1806220800000 2 [] plain db"


def test_a_failed_program_gives_its_status_and_the_end_of_its_output(outcomes):
    [failed] = outcomes(shell("seq 200000; echo disk full >&2; exit 3"), b"unread" * 100_000)
    assert not failed.ok and len(failed.text) <= 512
    assert failed.text.startswith(b"exit status 3: ")
    assert failed.text.endswith(b"200000\ndisk full")
    assert outcomes(shell("kill -9 $$"), b"") == [Outcome(False, b"killed by signal 9 (Killed)")]


def test_a_program_that_has_gone_since_the_start_fails_its_task(outcomes, tmp_path):
    (tmp_path / "once").write_text("#!/bin/sh\nrm once")
    (tmp_path / "once").chmod(0o755)
    first, second = outcomes('command = ["./once"]', b"", b"")
    assert first.ok and second.text.startswith(b"cannot start ./once: ")


def test_what_a_program_leaves_in_the_background_does_not_hold_its_task(outcomes, monkeypatch):
    monkeypatch.setattr(children, "_LAST_OUTPUT_SECONDS", 0.1)
    [outcome] = outcomes(shell("sleep 100 & echo $!"), b"")
    assert outcome.ok and is_alive(int(outcome.text))
    os.kill(int(outcome.text), 9)


@pytest.mark.parametrize(
    "options",
    [
        shell("sleep 100 & echo $! > pid; wait"),
        shell("trap '' TERM; sleep 100 & echo $! > pid; wait"),
        'python = "app:hang"',
        'python = "app:hang_async"',
    ],
    ids=["a program's child", "one that ignores SIGTERM", "a function", "an async function"],
)
def test_cancelled_work_is_stopped(with_handler, tmp_path, monkeypatch, options):
    if "trap" in options:
        monkeypatch.setattr(children, "_GRACE_SECONDS", 0.1)
    noted = tmp_path / "pid"

    async def use(handler):
        work = asyncio.create_task(handler.do(TASK))
        while not (noted.exists() and noted.read_text()):
            await asyncio.sleep(0.01)
        work.cancel()
        await asyncio.wait([work])
        wait_for(lambda: not is_alive(int(noted.read_text())), "the work to end")

    with_handler(options, use)
    assert (tmp_path / "tidied").exists() == ("python" in options)


def test_a_program_that_is_cancelled_as_it_starts_is_stopped_whole(with_handler, tmp_path):
    noted = tmp_path / "pid"

    async def use(handler):
        work = asyncio.create_task(handler.do(TASK))
        # Two turns of the loop start the process, and leave its pipes yet to be connected.
        for _ in range(2):
            await asyncio.sleep(0)
        pid = int(wait_for(lambda: noted.exists() and noted.read_text(), "the program"))
        work.cancel()
        await asyncio.wait([work])
        wait_for(lambda: not is_alive(pid), "the work to end")

    with_handler(shell("sleep 100 & echo $! > pid; wait"), use)


def test_a_function_keeps_its_process_until_that_dies(outcomes):
    first, error, final, second, died, third = outcomes(
        'python = "app:work"', b"4", b"0", b"hopeless", b"2", b"exit", b"1"
    )
    pid = json.loads(first.text)[0]
    assert json.loads(second.text) == [pid, TASK.due, 0.5]
    assert error == Outcome(False, b"ZeroDivisionError: division by zero")
    assert final == Outcome(False, b"Hopeless: no such customer", final=True)
    assert died == Outcome(False, b"the Python process ended: exit status 7")
    assert json.loads(third.text)[0] != pid


def test_a_functions_processes_are_ready_before_its_first_task(outcomes, tmp_path):
    (tmp_path / "noted.py").write_text("open('loads', 'a').write('.')\ndef work(run): pass")
    outcomes('python = "noted:work"\nconcurrency = 2')
    assert (tmp_path / "loads").read_text() == ".."


def test_an_async_function_gets_any_bytes_and_its_result_is_bounded(outcomes):
    small, large = outcomes('python = "app:echo"', AWKWARD, b"x" * 5_000_000)
    assert small == Outcome(True, AWKWARD.hex().encode())
    assert large == Outcome(True, b"78" * (KEPT_BYTES // 2))


def test_a_post_is_signed_and_the_payload_is_only_its_body(outcomes, endpoint):
    options = f'http = "{endpoint.url}"\nsecret = "{SECRET}"\nheaders.Content-Type = "text/plain"'
    assert outcomes(options, AWKWARD) == [Outcome(True, b"HTTP 200: answer")]
    [(path, headers, body)] = endpoint.requests
    Webhook(SECRET).verify(body, headers, json_parse=False)
    headers = {name.lower(): value for name, value in headers.items()}
    assert (path, body, headers["content-type"]) == ("/hook?key=hush", AWKWARD, "text/plain")
    assert headers["webhook-id"] == headers["idempotency-key"] == "0a-1b"
    assert headers["keydbpy-job"] == "night%00ly%0D%0AX:%20%FF"
    assert not headers.keys() & {"x", "x-made"}


def test_only_2xx_is_a_success_and_no_redirect_is_followed(outcomes, endpoint):
    bodies = (b"204", b"307", b"410", b"500", b"nonsense")
    empty, moved, gone, broken, nonsense = outcomes(f'http = "{endpoint.url}"', *bodies)
    assert empty == Outcome(True, b"HTTP 204")
    assert moved == Outcome(False, b"HTTP 307: answer")
    assert gone == Outcome(False, b"HTTP 410: answer", final=True)
    assert not broken.ok and len(broken.text) <= 512
    assert not nonsense.ok and b"hush" not in nonsense.text
    assert len(endpoint.requests) == len(bodies)


def test_an_endpoint_that_is_down_fails_without_giving_its_url_away(outcomes):
    [outcome] = outcomes(f'http = "http://me:hush@127.0.0.1:{free_port()}/hush"', b"")
    assert outcome.text.startswith(b"the request failed: Cannot connect")
    assert b"hush" not in outcome.text
