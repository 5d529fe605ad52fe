"""Starts real runner processes for tests, benchmarks and tools."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.servers import WAIT_SECONDS, wait_for

CLI = [sys.executable, "-P", "-m", "keydbpy.cli"]


class Runner:
    """A context manager, which kills the process on the way out. `start` may follow `kill`."""

    def __init__(self, file, *flags, name="runner", environment=None):
        self._command = [*CLI, "runner", str(file), *map(str, flags)]
        self._log = Path(file).with_name(f"{name}.log")
        self._environment = os.environ | (environment or {})
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with open(self._log, "ab") as output:
            self.process = subprocess.Popen(
                self._command, stdout=output, stderr=output, env=self._environment
            )
        return self

    def log(self):
        return self._log.read_text(errors="replace")

    def wait_for_log(self, text):
        def is_logged():
            ended = self.process.poll() is not None
            assert text in self.log() or not ended, self.log()
            return text in self.log()

        wait_for(is_logged, f"the runner to log '{text}'")

    def wait_until_taking(self, server):
        client = server.client()
        wait_for(lambda: client.info("clients")["blocked_clients"], "the runner to ask for tasks")

    def wait(self):
        return self.process.wait(WAIT_SECONDS)

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()


def history(client, name, *filters):
    """Oldest first, from a client that speaks RESP3 and decodes."""
    return client.execute_command("JOB", "HISTORY", name, *filters)[::-1]


def is_alive(pid):
    """A process that has ended but has not been waited for is not."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
