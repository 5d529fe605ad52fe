"""Compiles the hot modules. Run as a program, it prints the directory that holds the result.

Object files are kept by the hash of their C source, so a small change is a small rebuild.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".deps" / "build" / sysconfig.get_config_var("SOABI")
HOT_MODULES = Path(__file__).with_name("hot-modules.toml")
FAST_PATHS = Path(__file__).resolve().with_name("fast_paths.h")
PACKAGES = ("keydbpy", "shards")
# A library exports one symbol, so calls inside it need not go through the dynamic linker.
# Python's own flags may ask for link-time optimization, which would redo every cached object.
C_FLAGS = ["-O2", "-g0", "-w", "-fvisibility=hidden", "-fno-plt", "-fno-lto"]
# A module's set-up runs once, and is slow to optimize.
C_FLAGS += ["-DCYTHON_SMALL_CODE=__attribute__((cold,optimize(0)))"]
CYTHON_DIRECTIVES = {"language_level": 3, "freethreading_compatible": True, "auto_pickle": False}


def has_c_compiler():
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc").split()[0]
    headers = Path(sysconfig.get_path("include"), "Python.h")
    return shutil.which(compiler) is not None and headers.exists()


def sources(*suffixes):
    found = (path for package in PACKAGES for path in (ROOT / package).rglob("*"))
    return sorted(path.relative_to(ROOT) for path in found if path.suffix in suffixes)


def listed(kind):
    paths = []
    for pattern in tomllib.loads(HOT_MODULES.read_text())[kind]:
        matches = sorted(path for path in ROOT.glob(pattern) if path.name != "__init__.py")
        if not matches:
            raise FileNotFoundError(f"{HOT_MODULES.name}: nothing matches {pattern}")
        paths += [path.relative_to(ROOT) for path in matches]
    return paths


def digest(paths):
    total = hashlib.sha256()
    for path in [*paths, Path(__file__), FAST_PATHS]:
        total.update(path.name.encode() + path.read_bytes())
    return total.hexdigest()[:24]


def build():
    """Returns a directory of extension modules, laid out like the packages."""
    os.chdir(ROOT)
    output = CACHE / f"lib-{digest([*sources('.py', '.pyx', '.pxd'), HOT_MODULES])}"
    if not output.exists():
        for stale in CACHE.glob("lib-*"):
            shutil.rmtree(stale)
        link_all(extensions(), CACHE / "lib-unfinished")
        (CACHE / "lib-unfinished").rename(output)
    return output


def extensions():
    from Cython.Build import cythonize
    from setuptools import Extension

    annotated = listed("annotated")
    private = listed("private_lists")
    declared = [path.with_suffix(".py") for path in sources(".pxd")]
    by_typing = {False: [], True: []}
    for module in sorted({*annotated, *declared}):
        twin = module.with_suffix(".pyx")
        source = twin if twin.exists() else module
        name = ".".join(source.with_suffix("").parts)
        # Cython writes these into the C source, where a whole path would defeat the cache.
        flags = ["-include", str(FAST_PATHS.relative_to(ROOT))]
        flags += ["-DPRIVATE_LISTS"] * (module in private)
        by_typing[source in annotated].append(
            Extension(name, [str(source)], extra_compile_args=flags)
        )
    return [
        extension
        for typed, wanted in by_typing.items()
        for extension in cythonize(
            wanted,
            build_dir=str(CACHE / "cython"),
            compiler_directives=CYTHON_DIRECTIVES | {"annotation_typing": typed},
            nthreads=os.cpu_count(),
            quiet=True,
        )
    ]


def link_all(extensions, output):
    from setuptools import Distribution
    from setuptools.command.build_ext import build_ext

    objects = ObjectCache(CACHE / "objects")

    class CachedBuild(build_ext):
        def build_extensions(self):
            self.compiler.compile = objects.wrap(self.compiler.compile)
            super().build_extensions()

    for extension in extensions:
        extension.extra_compile_args = [*extension.extra_compile_args, *C_FLAGS]
    command = CachedBuild(Distribution({"ext_modules": extensions}))
    command.build_lib, command.build_temp = str(output), str(CACHE / "temporary")
    command.parallel = os.cpu_count()
    command.ensure_finalized()
    command.run()
    objects.drop_unused()


class ObjectCache:
    """Also compiles one extension's files side by side, which setuptools does not."""

    def __init__(self, directory):
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._used = set()
        self._pool = ThreadPoolExecutor(os.cpu_count())

    def wrap(self, compile_files):
        def compile_one(source, options):
            private = "-private" * ("-DPRIVATE_LISTS" in options["extra_postargs"])
            kept = self._directory / f"{digest([Path(source)])}{private}.o"
            if not kept.exists():
                Path(*compile_files([source], **options)).rename(kept)
            self._used.add(kept)
            return str(kept)

        return lambda files, **options: list(
            self._pool.map(lambda source: compile_one(source, options), files)
        )

    def drop_unused(self):
        for path in set(self._directory.iterdir()) - self._used:
            path.unlink()


def build_in_subprocess():
    """The compilers change directory and exit on errors, so a build backend keeps them apart."""
    done = subprocess.run([sys.executable, __file__], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise RuntimeError(f"compiling failed; KEYDBPY_COMPILE=0 skips it\n{done.stdout}")
    return Path(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    print(build())
