"""How far the process grows under `maxmemory` and for clients that do not read, and what stays."""

import threading
import time
from contextlib import contextmanager, suppress
from functools import cache, partial

from bench import report
from bench.contenders import key, resident_bytes, send_all

_MB = 2**20
_SETTLING_SECONDS = 1.0


def add_options(parser):
    parser.add_argument("--only", default="", help="just the cases whose name starts with this")


def run(contenders, options):
    limit = int(200 * _MB * options.scale)
    cases = {
        f"maxmemory {limit // _MB} MB, {name}": partial(_evicting, limit, size, command)
        for name, (size, command) in _WRITES.items()
    }
    cases["unread MGET of 1 MB, 500 times"] = _unread_reply
    cases["30 MB to 40 silent subscribers"] = _silent_subscribers
    rows = []
    for name, case in cases.items():
        for contender in contenders if name.startswith(options.only) else ():
            report.progress(f"{name}: {contender.name}")
            rows.append({"case": name, "server": contender.name} | case(contender))
    return rows


def _string(size):
    return size, lambda number, value: ("SET", key(number), value)


_WRITES = {
    "strings of 1 KB": _string(1000),
    "strings of 200 KB": _string(200_000),
    "hashes of 1 KB": (1000, lambda number, value: ("HSET", key(number), *_fields(value))),
}


@cache
def _fields(value):
    return [word for start in range(0, len(value), 50) for word in (b"%d" % start, value[:46])]


def _evicting(limit, size, command, contender):
    """Four connections, which four workers share out, write the whole limit each in turn."""
    if contender.is_ours:
        contender = contender.with_flags("--server-threads", 4)
    value, count = b"x" * size, limit // size
    with contender.running("--maxmemory", limit, "--maxmemory-policy", "allkeys-lru") as server:
        connections = [server.socket() for _ in range(4)]
        with _watching(server) as row:
            for turn, connection in enumerate(connections):
                numbers = range(turn * count, (turn + 1) * count)
                writes = (command(number, value) for number in numbers)
                send_all(server, writes, connection, batch_size=max(200_000 // size, 1))
            server.client().flushall()
    return row | {"peak over the limit": row["peak MB"] * _MB / limit}


def _unread_reply(contender):
    with contender.running("--client-output-buffer-limit", "normal 8mb 0 0") as server:
        server.client().set("k", b"x" * _MB)
        with _watching(server) as row:
            silent = server.socket()
            silent.sendall(b"MGET" + b" k" * 500 + b"\r\n")
            time.sleep(0.5)
            silent.close()
    return row


def _silent_subscribers(contender):
    with contender.running() as server:
        subscribers = [server.socket() for _ in range(40)]
        for subscriber in subscribers:
            subscriber.sendall(b"SUBSCRIBE news\r\n")
            subscriber.recv(64)
        with _watching(server) as row:
            send_all(server, [("PUBLISH", "news", b"x" * 100_000)] * 300, batch_size=1)
            for subscriber in subscribers:
                subscriber.close()
    return row


@contextmanager
def _watching(server):
    """Yields a row, which gets the process's growth at its peak and after it has settled."""
    row, sizes, finished = {}, [resident_bytes(server)], threading.Event()

    def watch():
        with suppress(OSError):
            while not finished.wait(0.005):
                sizes.append(resident_bytes(server))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield row
        time.sleep(_SETTLING_SECONDS)
    finally:
        finished.set()
        watcher.join()
    row["peak MB"] = (max(sizes) - sizes[0]) / _MB
    row["afterwards MB"] = (sizes[-1] - sizes[0]) / _MB
