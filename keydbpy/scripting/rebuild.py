"""Replaces the installed lupa with one that has only Lua 5.1, with two faults mended.

It then hashes the whole of a long string, and has the fix for CVE-2025-49844. This needs pip and a
C compiler, and takes a few minutes. Restart the server afterwards.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

RELEASE = "2.8"
VERSION = f"{RELEASE}+keydbpy"
_SHA256 = "d8022641b9ec8ecf2c5ecbe9f47e5a70e0b87c4b5ae921b92cb02a638e0acd08"
_EDITS = [
    ("setup.py", f"VERSION = '{RELEASE}'", f"VERSION = '{VERSION}'"),
    ("third-party/lua51/src/lstring.c", "step = (l>>5)+1;", "step = 1;"),
    # The chunk's name stays on the stack while it is parsed, out of the collector's reach.
    (
        "third-party/lua51/src/lparser.c",
        "luaX_setinput(L, &lexstate, z, luaS_new(L, name));",
        "setsvalue2s(L, L->top, luaS_new(L, name)); incr_top(L);\n"
        "  luaX_setinput(L, &lexstate, z, rawtsvalue(L->top - 1));",
    ),
    ("third-party/lua51/src/lparser.c", "return funcstate.f;", "L->top--; return funcstate.f;"),
]
# `direct.pyx` comes in through Lua's own loader.
_BUILD_OPTIONS = {"LUPA_NO_LUAJIT": "true", "LUPA_WITH_LUA_DLOPEN": "true"}


def main() -> None:
    parser = argparse.ArgumentParser("python -m keydbpy.scripting.rebuild", description=__doc__)
    parser.add_argument("--source", type=Path, help=f"lupa-{RELEASE}.tar.gz, if it is at hand")
    parser.add_argument("--target", help="install into this directory, as pip's option does")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as directory:
            tree = _unpack(options.source or _download(Path(directory)), Path(directory))
            _mend(tree)
            place = ["--target", options.target] if options.target else []
            _pip("install", "--force-reinstall", *place, str(tree))
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"lupa was not rebuilt: {error}")


def _download(directory: Path) -> Path:
    _pip("download", "--no-binary", "lupa", "--dest", str(directory), f"lupa=={RELEASE}")
    return directory / f"lupa-{RELEASE}.tar.gz"


def _unpack(archive: Path, directory: Path) -> Path:
    if hashlib.sha256(archive.read_bytes()).hexdigest() != _SHA256:
        raise ValueError(f"{archive} is not the source of lupa {RELEASE}")
    with tarfile.open(archive) as files:
        files.extractall(directory, filter="data")
    return directory / f"lupa-{RELEASE}"


def _mend(tree: Path) -> None:
    for name, old, new in _EDITS:
        (tree / name).write_text((tree / name).read_text().replace(old, new))
    for other in (tree / "third-party").iterdir():
        if other.name != "lua51":
            shutil.rmtree(other)


def _pip(*words: str) -> None:
    command = [sys.executable, "-m", "pip", *words, "--no-deps"]
    subprocess.run(command, env=os.environ | _BUILD_OPTIONS, check=True)


if __name__ == "__main__":
    main()
