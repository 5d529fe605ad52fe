"""Scripts, transactions and commands over several keys; and the cost of many blocked clients."""

import hashlib
import time
from contextlib import ExitStack
from statistics import median

import hiredis

from bench import report
from bench.contenders import cpu_seconds, fill
from bench.load import drive
from bench.workloads import SCRIPT
from tests.support.servers import wait_for

KEYS = 100_000
PIPELINE = 16
BLOCKED = 5000
_KEY, _VALUE = "key:__rand_int__", "x" * 32
# As BullMQ's scripts do, it works its key out from an argument.
_UNDECLARED = SCRIPT.replace("KEYS[1]", "'key:' .. ARGV[2]")


def _evalsha(script, *rest):
    return ("EVALSHA", hashlib.sha1(script.encode()).hexdigest(), *rest)


# As an app sends them: no command follows its like, and one has an option.
_MIXED = (
    "GET", _KEY, ";", "SET", _KEY, _VALUE, "EX", 3600, ";", "INCR", "count:__rand_int__", ";",
    "HGET", "hash:__rand_int__", "field",
)  # fmt: skip

# The command that counts as one request, and all that is sent for it.
WORK = {
    "EVALSHA": ("evalsha", _evalsha(SCRIPT, 1, _KEY, _VALUE)),
    "EVALSHA, undeclared": ("evalsha", _evalsha(_UNDECLARED, 0, _VALUE, "__rand_int__")),
    "MSET of 3": ("mset", ("MSET", *[_KEY, _VALUE] * 3)),
    "MGET of 3": ("mget", ("MGET", *[_KEY] * 3)),
    "4 commands in turn": ("hget", _MIXED),
    "EXEC of 3": ("exec", ("MULTI", ";", *["SET", _KEY, _VALUE, ";"] * 3, "EXEC")),
}
# How each client blocks, and the command that is timed while it does.
WAITS = {
    "RPUSH": (("BLPOP", "queue", 0), ("RPUSH", "queue", "x")),
    "XADD": (
        ("XREADGROUP", "GROUP", "g", "c", "BLOCK", 0, "STREAMS", "stream", ">"),
        ("XADD", "stream", "*", "f", "v"),
    ),
    "INFO": (("BLPOP", "queue", 0), ("INFO",)),
}


def add_options(parser):
    parser.add_argument("--only", default="", help="just the work whose name starts with this")
    parser.add_argument("--rounds", type=int, default=5)


def run(contenders, options):
    rows = []
    with ExitStack() as stack:
        servers = [stack.enter_context(contender.running()) for contender in contenders]
        for server in servers:
            fill(server, KEYS)
            for script in (SCRIPT, _UNDECLARED):
                server.client().script_load(script)
        for name, work in WORK.items():
            if name.startswith(options.only):
                report.progress(name)
                requests = max(int(160_000 * options.scale), 1600)
                rounds = [
                    [cpu_of_one(server, *work, requests) for server in servers]
                    for _ in range(options.rounds + 1)
                ]
                rows += compared(name, contenders, "CPU µs", rounds[1:])
        for name, wait in WAITS.items():
            if (label := f"Blocked: {name}").startswith(options.only):
                count = max(int(BLOCKED * options.scale), 50)
                times = [reply_time(server, *wait, count) for server in servers]
                rows += compared(label, contenders, "reply µs", [times])
    return rows


def compared(name, contenders, figure, rounds):
    rows = []
    for index, contender in enumerate(contenders):
        costs = [each[index] for each in rounds]
        rows.append({"work": name, "server": contender.name, figure: median(costs)})
        if index:
            rows[-1]["our ratio"] = median(each[index] / each[0] for each in rounds)
    return rows


def cpu_of_one(server, counted, words, requests):
    with server.client() as client:
        client.config_resetstat()
        before = cpu_seconds(client)
        # Only valkey-benchmark sends a sequence of commands, and its pipeline counts each one.
        length = words.count(";") + 1
        options = ("-n", requests * (2 if length > 1 else 1), "-P", PIPELINE * length, "-r", KEYS)
        drive(server, *options, "--", *words, program="valkey-benchmark")
        spent = cpu_seconds(client) - before
        info = client.info("all")
    if info["total_error_replies"] > 2:
        raise RuntimeError(f"{counted}: the server gave {info['total_error_replies']} errors")
    return spent / info[f"cmdstat_{counted}"]["calls"] * 1e6


def reply_time(server, blocking, command, count):
    """The median, in microseconds."""
    client, sock = server.client(), server.socket()
    client.delete("queue", "stream")
    client.xgroup_create("stream", "g", mkstream=True)
    for _ in range(count):
        server.socket().sendall(hiredis.pack_command(blocking))
    wait_for(lambda: client.info("clients")["blocked_clients"] == count, "all clients to block")
    reader, times = hiredis.Reader(), []
    for _ in range(41):
        sent = time.perf_counter()
        sock.sendall(hiredis.pack_command(command))
        while reader.gets() is False:
            reader.feed(sock.recv(65536))
        times.append((time.perf_counter() - sent) * 1e6)
    server.close_clients()
    wait_for(lambda: server.client().info("clients")["blocked_clients"] == 0, "all to leave")
    return median(times)
