import json
from typing import NamedTuple

import pytest

from keydbpy.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs `keydbpy` with exactly these words, in an empty directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("REDISCLI_AUTH", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run_(*words):
        return Outcome(main([str(word) for word in words]), *capsys.readouterr())

    return run_


@pytest.fixture
def cli(run, server):
    """Runs `keydbpy` against the shared server."""
    return lambda *words: run("-p", server.port, *words)


@pytest.fixture
def job(r):
    """Stores a job, by default one that is not due during a test."""

    def store(name, *schedule, script="return 1", words=(0,)):
        schedule = schedule or ("EVERY", 3_600_000)
        r.execute_command("JOB", "SET", name, *schedule, "EVAL", script, *words)

    return store
