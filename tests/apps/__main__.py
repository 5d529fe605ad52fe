"""Installs RQ, Celery, BullMQ and django-redis outside the project and runs work through each."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.apps import recipes
from tests.support.servers import ROOT, Server

HERE = Path(__file__).parent
APPS = ["rq", "celery", "bullmq", "django"]
NODE_PACKAGES = ["bullmq@6", "ioredis@6"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keydbpy" / "apps"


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
    home.mkdir(parents=True, exist_ok=True)
    try:
        commands = {app: _install(app, home) for app in options.apps or APPS}
    except subprocess.CalledProcessError as error:
        sys.exit(f"could not install the apps: {error}")
    failed = [app for app, command in commands.items() if not _passes(app, command, home)]
    print(f"FAILED: {', '.join(failed)}" if failed else f"passed: {', '.join(commands)}")
    sys.exit(1 if failed else 0)


def _install(app, home):
    """The command that runs the app's work."""
    if app == "bullmq":
        if not (shutil.which("node") and shutil.which("npm")):
            sys.exit("BullMQ needs node and npm. Install them, or name the other apps.")
        install = ["npm", "install", "--no-audit", "--no-fund", "--prefix", home, *NODE_PACKAGES]
        _once(home / "node.installed", " ".join(NODE_PACKAGES), [install])
        return ["node", HERE / "bullmq_work.js"]
    python = home / "venv" / "bin" / "python"
    requirements = HERE / "requirements.txt"
    steps = [
        [sys.executable, "-m", "venv", "--clear", home / "venv"],
        [python, "-m", "pip", "install", "--quiet", "--requirement", requirements],
    ]
    _once(home / "python.installed", sys.version + requirements.read_text(), steps)
    return [python, HERE / f"{app}_work.py"]


def _once(stamp, wanted, steps):
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"installing into {stamp.parent}", flush=True)
        for step in steps:
            subprocess.run(step, check=True)
        stamp.write_text(wanted)


def _passes(app, command, home):
    """On a server of its own. A failure leaves the logs where they are."""
    directory = Path(tempfile.mkdtemp(prefix=f"keydbpy-{app}-"))
    server = Server(directory, "--server-threads", 4)
    environment = {
        **os.environ,
        "REDIS_URL": f"redis://127.0.0.1:{server.port}/0",
        "NODE_PATH": str(home / "node_modules"),
        "PYTHONPATH": str(HERE),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    try:
        server.start()
        status = subprocess.run(command, env=environment, cwd=directory, check=False).returncode
        if status == 0 and app in recipes.SECTIONS:
            recipes.check(app, command[0], server, directory, environment)
    except AssertionError as error:
        print(error)
        status = 1
    finally:
        server.close_clients()
        server.kill()
    passed = status == 0 and "Traceback" not in server.log()
    if passed:
        shutil.rmtree(directory)
    else:
        print(f"  {app} failed; the logs are in {directory}", flush=True)
    return passed


if __name__ == "__main__":
    main()
