"""Keeps a server under mixed load, and fails if its memory keeps growing.

The cycle collector is off, so a reference cycle for each connection, error or run shows here.
Every activity works on a bounded set of keys, so the data itself levels out early.
"""

import argparse
import contextlib
import itertools
import random
import socket
import ssl
import statistics
import struct
import sys
import tempfile
import time
from pathlib import Path

import redis
import trustme

from tests.support.servers import WAIT_SECONDS, Server, free_port

ALLOWED_GROWTH = 0.10
# The level to compare with is taken at minute 5 of 30, each level over the half minute before.
BASELINE_AT = 5 / 30
LEVEL_OVER = 0.5 / 30
KEYS = 2000
JOBS = 200
FAILING_SCRIPTS = [
    "error('on purpose ' .. ARGV[1])",
    "return redis.call('incr', 'not', 'right')",
    "return redis.error_reply('CODE' .. ARGV[1] .. ' made up')",
    "redis.call('set', 'text', 'x') return redis.call('lpush', 'text', 1)",
    "return cjson.decode('{')",
    "return undefined",
    "this is not Lua",
]
# What a client sends just before it vanishes.
LAST_WORDS = [
    b"",
    b"PING\r\nQUIT\r\n",
    b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100\r\nhalf",
    b"*1\r\n$nonsense\r\n",
    b"NONSENSE\r\nGET\r\n",
    b"AUTH nobody guess\r\nAUTH limited pw\r\nGET secret\r\n",
    b"WATCH key:1 key:2\r\nMULTI\r\nINCR never\r\n",
    b"BLPOP nothing:1 nothing:2 0\r\n",
    b"XREAD BLOCK 0 STREAMS nothing $\r\n",
    b"SUBSCRIBE news\r\nPSUBSCRIBE n*\r\n",
    b"HELLO 3\r\nCLIENT TRACKING ON\r\nGET key:1\r\n",
    b"MONITOR\r\n",
]


class Soak:
    def __init__(self, directory, seed, flags):
        authority = trustme.CA()
        identity = Path(directory, "identity.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(identity)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority.configure_trust(self.tls)
        self.tls_port = free_port()
        self.server = Server(
            directory,
            *("--server-threads", 4, "--save", "20 1", "--auto-aof-rewrite-min-size", "8mb"),
            *("--tls-port", self.tls_port, "--tls-auth-clients", "no"),
            *("--tls-cert-file", identity, "--tls-key-file", identity),
            *("--user", "limited on >pw +get ~key:*", "--notify-keyspace-events", "KEA", *flags),
        )
        self.random = random.Random(seed)
        self.r = self.server.client()

    def add_jobs(self):
        for number in range(JOBS):
            script = "redis.call('incr', KEYS[1])" if number % 4 else "error('on purpose')"
            self.r.execute_command("KEYDB.CRON", f"job:{number}", "REPEAT", 250, script, 1, "runs")

    def churn_connections(self):
        for words in LAST_WORDS:
            encrypted = self.random.random() < 0.1
            port = self.tls_port if encrypted else self.server.port
            sock = socket.create_connection(("127.0.0.1", port), WAIT_SECONDS)
            # One in five of those on the TLS port does not speak it.
            if encrypted and self.random.random() < 0.8:
                sock = self.tls.wrap_socket(sock, server_hostname="127.0.0.1")
            with sock, contextlib.suppress(ConnectionError):
                sock.sendall(b"PING\r\n" + words)
                sock.recv(100)
                if self.random.random() < 0.5:
                    # Ends with a reset.
                    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def fail_scripts(self):
        pipeline = self.r.pipeline(transaction=False)
        for script in FAILING_SCRIPTS:
            pipeline.eval(script, 0, self.random.getrandbits(32))
        replies = pipeline.execute(raise_on_error=False)
        assert all(isinstance(reply, redis.ResponseError) for reply in replies), replies

    def write_passing_data(self):
        pipeline = self.r.pipeline(transaction=self.random.random() < 0.5)
        for number in self.random.sample(range(KEYS), 10):
            life = self.random.randint(1, 2000)
            pipeline.set(f"key:{number}", b"v" * self.random.randrange(1000), px=life)
            pipeline.set(f"once:{self.random.getrandbits(64)}", number, px=life)
            pipeline.hset(f"hash:{number}", life % 20, life).pexpire(f"hash:{number}", life)
            pipeline.sadd("members", number)
            pipeline.execute_command("EXPIREMEMBER", "members", number, life, "ms")
            pipeline.zadd("scores", {number: life}).xadd("stream", {"n": number}, maxlen=100)
        once = f"single:{self.random.getrandbits(64)}"
        pipeline.execute_command(
            "KEYDB.CRON", once, "SINGLE", 50, "redis.call('lpush', 'queue', 1)"
        )
        pipeline.publish("news", "x").ltrim("queue", 0, 10).execute()
        self.r.blpop("nothing:1", 0.001)

    def run(self, seconds):
        """Returns the resident size at the baseline and at the end."""
        started = time.monotonic()
        samples = []
        reports = itertools.count(0, seconds / 30)
        next_report = next(reports)
        self.add_jobs()
        while not samples or samples[-1][0] < seconds:
            self.churn_connections()
            self.fail_scripts()
            self.write_passing_data()
            resident = self.r.info("memory")["used_memory_rss"]
            samples.append((time.monotonic() - started, resident))
            if samples[-1][0] >= next_report:
                next_report = next(reports)
                print(f"{samples[-1][0] / 60:5.1f} min {resident / 2**20:7.1f} MB", flush=True)
        return [level(samples, seconds * at, seconds * LEVEL_OVER) for at in (BASELINE_AT, 1)]

    def work_done(self):
        stats = self.r.info("stats")
        names = ("total_connections_received", "total_error_replies", "expired_keys")
        return {name: stats[name] for name in names} | {"job_runs": int(self.r.get("runs") or 0)}


def level(samples, at, over):
    """The median of the samples of `over` seconds, up to the first one after `at`."""
    end = next(when for when, _ in samples if when >= at)
    return statistics.median(size for when, size in samples if end - over <= when <= end)


def main():
    parser = argparse.ArgumentParser("tools/soak", description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.epilog = "Other flags go to the server."
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as directory:
        soak = Soak(directory, options.seed, flags)
        try:
            soak.server.start()
            baseline, final = soak.run(options.minutes * 60)
            print(soak.work_done())
        finally:
            soak.server.kill()
            if faulty := "Traceback" in soak.server.log():
                print(soak.server.log())
    growth = final / baseline - 1
    print(f"{baseline / 2**20:.1f} MB, then {final / 2**20:.1f} MB: {growth:+.1%}")
    return int(faulty or growth > ALLOWED_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
