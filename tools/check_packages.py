"""Installs the package into clean environments, outside the checkout, and runs a job in each.

By default: a compiled wheel on this Python, and the git URL without a compiler on the standard
one. The git URL installs what is committed.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.dashboards import Dashboard
from tests.support.servers import ROOT, Server, wait_for


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def install(work, python, way, with_compiler):
    environment = os.environ | ({} if with_compiler else {"CC": "no-such-compiler"})
    run(python, "-m", "venv", work / "venv")
    pip = (work / "venv/bin/python", "-m", "pip", "-q", "--disable-pip-version-check")
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", work, ROOT, env=environment)
        run(*pip, "install", *work.glob("keydbpy-*.whl"))
    else:
        run(*pip, "install", f"git+{ROOT.as_uri()}", env=environment)
    return work / "venv/bin"


def exercise(programs, work, compiled):
    server = Server(work / "data", program=[programs / "keydbpy-server"]).start()
    try:
        client = server.client()
        script = "redis.call('RPUSH', KEYS[1], cjson.encode({redis.job.name}))"
        client.execute_command("KEYDB.CRON", "installed", "REPEAT", 10, script, 1, "runs")
        wait_for(lambda: client.lindex("runs", 1) == b'["installed"]', "the job to run twice")
        assert bool(client.info("server")["compiled"]) == compiled
        jobs = (programs / "keydbpy", "-p", str(server.port), "jobs")
        table = run(*jobs, cwd=work, stderr=subprocess.STDOUT)
        assert table.startswith("NAME") and "installed" in table, table
        visit_dashboard(server, programs)
        client.save()
        assert "installed" in run(programs / "keydbpy-check", work / "data/dump.rdb", cwd=work)
        assert server.stop() == 0
    finally:
        server.kill()


def visit_dashboard(server, programs):
    with Dashboard(server, program=[programs / "keydbpy"]) as dashboard:
        visitor = dashboard.visitor()
        for path in ("/", "/jobs", "/job?name=installed", "/edit?name=installed"):
            page = visitor.get(path)
            assert page.status == 200 and "installed" in page.text, page.html
        for asset in (ROOT / "keydbpy/cli/dashboard/assets").iterdir():
            assert visitor.get(f"/assets/{asset.name}").html == asset.read_text(), asset


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--standard-python", default="python3.11")
    parser.add_argument("--all", action="store_true", help="all eight combinations; it is slow")
    options = parser.parse_args()
    for name in ("PYTHONPATH", "PYTHON_GIL", "KEYDBPY_COMPILE"):
        os.environ.pop(name, None)
    cases = [(sys.executable, "wheel", True), (options.standard_python, "git", False)]
    if options.all:
        pythons = (sys.executable, options.standard_python)
        cases = itertools.product(pythons, ("wheel", "git"), (True, False))
    for python, way, with_compiler in cases:
        with tempfile.TemporaryDirectory() as directory:
            work = Path(directory)
            exercise(install(work, python, way, with_compiler), work, with_compiler)
        version = run(python, "--version").strip()
        print(f"{version}, {way}, {'with' if with_compiler else 'without'} a compiler: works")


if __name__ == "__main__":
    main()
