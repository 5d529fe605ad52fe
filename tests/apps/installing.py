"""Installs the real apps outside the project, once."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

NODE_PACKAGES = ["bullmq@6", "ioredis@6"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keydbpy" / "apps"


def install(app, home):
    """Returns the program that can use the app: node, or a Python."""
    home.mkdir(parents=True, exist_ok=True)
    if app.startswith("bullmq"):
        if not (shutil.which("node") and shutil.which("npm")):
            sys.exit("BullMQ needs node and npm. Install them, or name the other apps.")
        npm = ["npm", "install", "--no-audit", "--no-fund", "--prefix", home, *NODE_PACKAGES]
        _once(home / "node.installed", " ".join(NODE_PACKAGES), [npm])
        return "node"
    python = home / "venv" / "bin" / "python"
    requirements = Path(__file__).with_name("requirements.txt")
    steps = [
        [sys.executable, "-m", "venv", "--clear", home / "venv"],
        [python, "-m", "pip", "install", "--quiet", "--requirement", requirements],
    ]
    _once(home / "python.installed", sys.version + requirements.read_text(), steps)
    return python


def _once(stamp, wanted, steps):
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"installing into {stamp.parent}", flush=True)
        for step in steps:
            subprocess.run(step, check=True)
        stamp.write_text(wanted)
