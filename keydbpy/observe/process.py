"""What the operating system, the interpreter and the settings say about this process."""

import os
import platform
import resource
import secrets
import selectors
import sys
import time
from pathlib import Path

from keydbpy import REDIS_VERSION, __version__
from keydbpy.config.config import Config
from keydbpy.config.settings.general import gil_enabled
from keydbpy.config.settings.network import PORT
from keydbpy.config.settings.observation import AVAILABILITY_ZONE, VALKEY_VERSION
from keydbpy.engine import dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.runtime.node import TICK_SECONDS

_PAGE = os.sysconf("SC_PAGE_SIZE")
_POLLING = selectors.DefaultSelector.__name__.removesuffix("Selector").lower()


class Process:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._started = engine.clock.monotonic()
        self._run_id = secrets.token_hex(20)

    def server(self) -> dict[str, object]:
        engine = self._engine
        uptime = int(engine.clock.monotonic() - self._started)
        system = os.uname()
        return {
            "redis_version": REDIS_VERSION,
            "keydbpy_version": __version__,
            "redis_mode": "standalone",
            "os": f"{system.sysname} {system.release} {system.machine}",
            "arch_bits": sys.maxsize.bit_length() + 1,
            "python_version": platform.python_version(),
            "gil_enabled": gil_enabled(),
            "compiled": not dispatcher.__file__.endswith(".py"),
            "server_threads": engine.workers,
            "monotonic_clock": time.get_clock_info("monotonic").implementation,
            "multiplexing_api": _POLLING,
            "process_id": os.getpid(),
            "run_id": self._run_id,
            "tcp_port": engine.config[PORT],
            "server_time_usec": engine.clock.now_us(),
            "uptime_in_seconds": uptime,
            "uptime_in_days": uptime // 86400,
            "hz": round(1 / TICK_SECONDS),
            "configured_hz": engine.config[engine.config.settings["hz"]],
            "executable": sys.executable,
        }

    def memory(self) -> dict[str, object]:
        sizes = {
            "used_memory_rss": resident_bytes(),
            "total_system_memory": os.sysconf("SC_PHYS_PAGES") * _PAGE,
        }
        fields: dict[str, object] = {}
        for name, size in sizes.items():
            fields |= {name: size, f"{name}_human": human_size(size)}
        return fields


def self_description(config: Config) -> dict[str, object]:
    """What the settings say that `INFO` is to tell clients."""
    said = {
        "valkey_version": config[VALKEY_VERSION],
        "availability_zone": config[AVAILABILITY_ZONE],
    }
    return {name: value for name, value in said.items() if value}


def cpu() -> dict[str, object]:
    own = resource.getrusage(resource.RUSAGE_SELF)
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "used_cpu_sys": f"{own.ru_stime:.6f}",
        "used_cpu_user": f"{own.ru_utime:.6f}",
        "used_cpu_sys_children": f"{children.ru_stime:.6f}",
        "used_cpu_user_children": f"{children.ru_utime:.6f}",
    }


def resident_bytes() -> int:
    """Where there is no /proc, the peak stands in."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * _PAGE
    except OSError:
        return _peak_resident_bytes()


def human_size(size: float) -> str:
    if size < 1024:
        return f"{size}B"
    for unit in "KMGT":
        size /= 1024
        if size < 1024:
            return f"{size:.2f}{unit}"
    return f"{size / 1024:.2f}P"


def _peak_resident_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
