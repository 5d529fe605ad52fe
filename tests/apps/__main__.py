"""Installs RQ, Celery, BullMQ and django-redis outside the project and runs work through each."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.apps import cluster, recipes
from tests.apps.installing import CACHE, install
from tests.support.servers import ROOT, Server

HERE = Path(__file__).parent
APPS = ["rq", "celery", "bullmq", "bullmq-cluster", "django"]


def main():
    parser = argparse.ArgumentParser(prog="tools/real-apps", description=__doc__)
    parser.add_argument("apps", nargs="*", help=f"some of {', '.join(APPS)} (all)")
    parser.add_argument("--dir", type=Path, default=CACHE, help=f"where to install ({CACHE})")
    options = parser.parse_args()
    if unknown := set(options.apps) - set(APPS):
        parser.error(f"no such app: {', '.join(sorted(unknown))}")
    home = options.dir.resolve()
    if home.is_relative_to(ROOT):
        parser.error("--dir must be outside the project")
    try:
        programs = {app: install(app, home) for app in options.apps or APPS}
    except subprocess.CalledProcessError as error:
        sys.exit(f"could not install the apps: {error}")
    failed = [app for app, program in programs.items() if not _passes(app, program, home)]
    print(f"FAILED: {', '.join(failed)}" if failed else f"passed: {', '.join(programs)}")
    sys.exit(1 if failed else 0)


def _passes(app, program, home):
    """On a server or a cluster of its own. A failure leaves the logs where they are."""
    directory = Path(tempfile.mkdtemp(prefix=f"keydbpy-{app}-"))
    command = [program, HERE / ("bullmq_work.js" if app == "bullmq" else f"{app}_work.py")]
    server = Server(directory, "--server-threads", 4)
    environment = {
        **os.environ,
        "REDIS_URL": f"redis://127.0.0.1:{server.port}/0",
        "NODE_PATH": str(home / "node_modules"),
        "PYTHONPATH": str(HERE),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    try:
        if app == "bullmq-cluster":
            cluster.check(program, directory, environment)
            status = 0
        else:
            server.start()
            status = subprocess.run(command, env=environment, cwd=directory, check=False).returncode
        if status == 0 and app in recipes.SECTIONS:
            recipes.check(app, program, server, directory, environment)
    except AssertionError as error:
        print(error)
        status = 1
    finally:
        server.close_clients()
        server.kill()
    passed = status == 0 and (server.process is None or "Traceback" not in server.log())
    if passed:
        shutil.rmtree(directory)
    else:
        print(f"  {app} failed; the logs are in {directory}", flush=True)
    return passed


if __name__ == "__main__":
    main()
