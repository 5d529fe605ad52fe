"""Runs the tests marked `structure` on a copy of the build whose C-level code is instrumented.

That is every module written as a .pyx, and every one whose .pxd declares a pointer.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compiler import CACHE, PACKAGES, ROOT, digest, extensions

COPY = CACHE / "sanitized"
COMPILER = (os.environ.get("CC") or "cc").split()
FLAGS = ["-O1", "-g1", "-w", "-fPIC", "-shared", "-fsanitize=address", "-fno-omit-frame-pointer"]
# Python's allocator would hide a block's bounds from the sanitizer.
PLAIN_MALLOC = [
    f"-DPyMem_{name}=PyMem_Raw{name}" for name in ("Malloc", "Calloc", "Realloc", "Free")
]
POINTER = re.compile(r"\w\* \w")


def is_c_level(extension):
    module = Path(*extension.name.split("."))
    declarations = module.with_suffix(".pxd")
    has_pointer = declarations.exists() and POINTER.search(declarations.read_text())
    return module.with_suffix(".pyx").exists() or has_pointer


def instrument(extension):
    source = Path(extension.sources[0])
    library = CACHE / "instrumented" / f"{digest([source, Path(__file__)])}.so"
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        include = f"-I{sysconfig.get_path('include')}"
        flags = [*FLAGS, *PLAIN_MALLOC, *extension.extra_compile_args]
        subprocess.run([*COMPILER, *flags, include, source, "-o", library], check=True)
    name = extension.name.replace(".", "/") + sysconfig.get_config_var("EXT_SUFFIX")
    shutil.copy(library, COPY / name)
    return extension.name


def main():
    os.chdir(ROOT)
    shutil.rmtree(COPY, ignore_errors=True)
    for package in PACKAGES:
        shutil.copytree(Path(sysconfig.get_path("platlib"), package), COPY / package)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        print("Instrumented:", *pool.map(instrument, filter(is_c_level, extensions())), flush=True)
    runtime = subprocess.check_output([*COMPILER, "-print-file-name=libasan.so"], text=True).strip()
    if not Path(runtime).is_absolute():
        sys.exit("tools/sanitize: it needs GCC and its libasan")
    environment = os.environ | {
        "LD_PRELOAD": runtime,
        # The interpreter frees little at its exit.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "PYTHONPATH": str(COPY),
        "PYTHON_GIL": "0" if sysconfig.get_config_var("Py_GIL_DISABLED") else "1",
    }
    # The sanitizer writes its report and ends the process, so pytest must not capture that.
    pytest = [sys.executable, "-P", "-m", "pytest", "-m", "structure", "--capture=sys"]
    os.execve(sys.executable, [*pytest, *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
