"""Follows docs/task-queues.md, with a real worker of each library behind a real runner."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import chdir, contextmanager
from unittest.mock import patch

from tests.support.manual import follow
from tests.support.servers import ROOT

SECTIONS = {"celery": "Celery", "rq": "RQ", "bullmq": "BullMQ"}
BULLMQ_WORKER = """
const { Worker } = require("bullmq");
new Worker("sums", async ({ data: { a, b } }) => {
  if (b === 0) throw new Error("division by zero");
  return a / b;
}, { connection: { url: process.env.REDIS_URL } });
"""
START = "```console\n$ keydbpy runner runner.toml &\n$ keydbpy jobs apply jobs.toml\n...\n```\n"


def check(app, program, server, directory, environment):
    """`program` is the apps' Python, or node."""
    page = (ROOT / "docs/task-queues.md").read_text()
    section = re.search(rf"^## {SECTIONS[app]}\n(.*?)(?=^## |\Z)", page, re.M | re.S)[1]
    [recipe] = ROOT.glob(f"docs/examples/to_{app}.*")
    shutil.copy(recipe, directory)
    server.client().flushall()
    text = section.replace("```console", START + "```console", 1)
    with (
        chdir(directory),
        patch.dict(os.environ, NODE_PATH=environment["NODE_PATH"]),
        _worker(app, program, environment),
    ):
        assert follow(text, server, directory, [("/srv/shop/venv/bin/python", str(program))])
    print("  ok: the recipe reports a result and a failure", flush=True)


@contextmanager
def _worker(app, program, environment):
    words = {
        "celery": ["-m", "celery", "--app", "celery_work", "worker", "--concurrency", "2"],
        "rq": ["-m", "rq.cli", "worker", "--url", environment["REDIS_URL"]],
        "bullmq": ["-e", BULLMQ_WORKER],
    }[app]
    with open("workers.log", "ab") as log:
        process = subprocess.Popen(
            [program, *words], stdout=log, stderr=log, env=environment, start_new_session=True
        )
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
