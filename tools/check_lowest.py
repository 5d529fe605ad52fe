"""Runs tests with each dependency at the lowest version that pyproject.toml allows.

The server's tests read replies as the newest redis-py gives them, so that one goes down last, for
the tests of the command line, which is what uses it.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOWEST_PYTHON = "python3.11"
TEST_TOOLS = ["hypothesis", "pytest", "pytest-timeout", "pytest-trio", "selenium", "trustme"]
SERVER_TESTS = [
    f"tests/{name}"
    for name in (
        "config", "connections", "cron", "metrics", "persistence/rdb", "protocol",
        "commands/test_scripts.py", "commands/jobs",
    )
]  # fmt: skip


def main():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lowest = [requirement.replace(">=", "==") for requirement in project["dependencies"]]
    client = [requirement for requirement in lowest if requirement.startswith("redis=")]
    others = [requirement for requirement in lowest if requirement not in client]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    environment.pop("PYTHON_GIL", None)
    with tempfile.TemporaryDirectory() as directory:
        python = Path(directory, "bin/python")
        for command in (
            [LOWEST_PYTHON, "-m", "venv", directory],
            [python, "-m", "pip", "install", "-q", *others, "redis", *TEST_TOOLS],
            [python, "-m", "pytest", "-q", *SERVER_TESTS],
            [python, "-m", "pip", "install", "-q", *client],
            [python, "-m", "pytest", "-q", "tests/cli"],
        ):
            if status := subprocess.run(command, cwd=ROOT, env=environment).returncode:
                return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
