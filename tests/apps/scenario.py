"""What the Python apps' scenarios share. They run in the apps' environment, not the project's."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib.metadata import version

import redis

URL = os.environ["REDIS_URL"]
WAIT_SECONDS = 120

connection = redis.Redis.from_url(URL)


def eventually(condition, what):
    deadline = time.monotonic() + WAIT_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result


def fail_twice():
    attempt = connection.incr("attempts:flaky")
    if attempt < 3:
        raise RuntimeError(f"attempt {attempt} fails")
    return attempt


def hang_once():
    attempt = connection.incr("attempts:hanging")
    if attempt == 1:
        time.sleep(WAIT_SECONDS)
    return attempt


def wait_until_hanging():
    eventually(lambda: connection.get("attempts:hanging") == b"1", "the job to start")


@contextmanager
def worker(*arguments):
    """A Python process that gets SIGKILL, with its children, at the end of the block."""
    with open("workers.log", "ab") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments], stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def announce(package):
    print(f"{package} {version(package)}", flush=True)


def run(*steps):
    for step in steps:
        step()
        print(f"  ok: {step.__name__.replace('_', ' ')}", flush=True)
