import subprocess
from pathlib import Path

import pytest

from tests.support.servers import lasting_server


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The path of `example.c`, built."""
    library = tmp_path_factory.mktemp("module") / "example.so"
    source = Path(__file__).with_name("example.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-pthread", source, "-o", library], check=True)
    return library


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, example):
    """In this folder, it has the example module."""
    flags = ("--server-threads", 4, "--loadmodule", example, "--enable-debug-command", "yes")
    with lasting_server(tmp_path_factory.mktemp("hosting"), *flags) as server:
        yield server


@pytest.fixture
def start_hosting(start_server, example):
    def start(*flags, mode=(), **options):
        return start_server("--loadmodule", example, *mode, *flags, **options)

    return start
