"""Drives redis-benchmark and reads its report."""

import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

from tests.support.servers import peer_program

CLIENTS = 50


def command_line(server, arguments, program="redis-benchmark"):
    return [peer_program(program), "-h", "127.0.0.1", "-p", str(server.port)] + [
        str(argument) for argument in arguments
    ]


def drive(server, *arguments, program="redis-benchmark"):
    """Requests a second and latencies in ms, of the last test that the arguments name."""
    done = subprocess.run(command_line(server, arguments, program), capture_output=True, text=True)
    rates = re.findall(r"throughput summary: ([\d.]+|inf)", done.stdout)
    if done.returncode or not rates:
        raise RuntimeError(f"redis-benchmark failed: {done.stderr.strip()}")
    report = done.stdout.rpartition("Latency by percentile distribution")[2]
    steps = re.findall(r"([\d.]+)% <= ([\d.]+) milli", report.partition("Cumulative dist")[0])
    _, _, p50, _, p99, slowest = map(float, report.split()[-6:])
    p999 = next(float(ms) for share, ms in steps if float(share) >= 99.9)
    return {"rate": float(rates[-1]), "p50": p50, "p99": p99, "p999": p999, "max": slowest}


@contextmanager
def background_load(server, *arguments):
    process = subprocess.Popen(
        command_line(server, ("-q", "-l", "-n", 10**6, *arguments)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield
        if process.poll() is not None:
            raise RuntimeError("redis-benchmark stopped early")
    finally:
        process.kill()
        process.wait()


@contextmanager
def probing(server, request="GET probe:{number}"):
    """Sends a request every millisecond. Yields a list that receives each one's wait in ms."""
    waits = []
    finished = threading.Event()

    def probe():
        with socket.create_connection(("127.0.0.1", server.port)) as sock:
            while not finished.wait(0.001):
                sent = time.perf_counter()
                sock.sendall(request.replace("{number}", str(len(waits))).encode() + b"\r\n")
                sock.recv(64)
                waits.append((time.perf_counter() - sent) * 1000)

    thread = threading.Thread(target=probe)
    thread.start()
    try:
        yield waits
    finally:
        finished.set()
        thread.join()
