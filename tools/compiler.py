"""Compiles the hot modules with mypyc. Run as a program, it prints the directory of the result."""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".deps" / "build" / sysconfig.get_config_var("SOABI")
HOT_MODULES = Path(__file__).with_name("hot-modules.txt")
LIBRARY = "keydbpy.hot"
# The library exports one symbol, so calls inside it need not go through the dynamic linker.
C_FLAGS = ["-O2", "-g0", "-w", "-fvisibility=hidden", "-fno-semantic-interposition", "-fno-plt"]


def has_c_compiler():
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc").split()[0]
    headers = Path(sysconfig.get_path("include"), "Python.h")
    return shutil.which(compiler) is not None and headers.exists()


def hot_modules():
    patterns = [line.partition("#")[0].strip() for line in HOT_MODULES.read_text().splitlines()]
    paths = []
    for pattern in filter(None, patterns):
        matches = sorted(path for path in ROOT.glob(pattern) if path.name != "__init__.py")
        if not matches:
            raise FileNotFoundError(f"{HOT_MODULES.name}: nothing matches {pattern}")
        paths += [str(path.relative_to(ROOT)) for path in matches]
    return paths


def digest(paths, extra=""):
    total = hashlib.sha256(extra.encode())
    for path in sorted(paths):
        total.update(path.name.encode() + path.read_bytes())
    return total.hexdigest()[:24]


def build():
    """Returns a directory of extension modules, laid out like the packages."""
    sources = [*ROOT.glob("keydbpy/**/*.py"), *ROOT.glob("shards/*.py")]
    output = CACHE / f"lib-{digest([*sources, HOT_MODULES, Path(__file__)])}"
    if not output.exists():
        for stale in CACHE.glob("lib-*"):
            shutil.rmtree(stale)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            compile_into(Path(work))
            Path(work, "lib").rename(output)
    return output


def compile_into(work):
    from mypyc.build import mypycify
    from setuptools import Distribution
    from setuptools.command.build_ext import build_ext

    class ParallelBuild(build_ext):
        def build_extensions(self):
            self.compiler.compile = in_parallel(self.compiler.compile)
            super().build_extensions()

    os.chdir(ROOT)
    shutil.rmtree(CACHE / "c", ignore_errors=True)
    extensions = mypycify(
        [f"--cache-dir={CACHE / 'mypy'}", f"--config-file={os.devnull}", *hot_modules()],
        multi_file=True,
        group_name=LIBRARY,
        target_dir=str(CACHE / "c"),
    )
    for extension in extensions:
        extension.extra_compile_args = [*extension.extra_compile_args, *C_FLAGS]
        extension.include_dirs.append(str(CACHE / "c" / "keydbpy"))
    command = ParallelBuild(Distribution({"ext_modules": extensions}))
    command.build_lib, command.build_temp = str(work / "lib"), str(work / "objects")
    command.parallel = os.cpu_count()
    command.ensure_finalized()
    command.run()


def in_parallel(compile_serially):
    """setuptools compiles the files of one extension one by one, and this one has many."""

    def compile_all(sources, **options):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            batches = pool.map(lambda source: compile_serially([source], **options), sources)
            return [path for batch in batches for path in batch]

    return compile_all


def build_in_subprocess():
    """mypyc changes the directory and exits on errors, so a build backend keeps it apart."""
    done = subprocess.run([sys.executable, __file__], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise RuntimeError(f"compiling failed; KEYDBPY_COMPILE=0 skips it\n{done.stdout}")
    return Path(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    print(build())
