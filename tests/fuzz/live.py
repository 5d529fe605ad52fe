"""Fuzzers that talk to a server of their own. Each case is one connection."""

import contextlib
import re
import socket

import hiredis

from keydbpy.commands import declare_all
from keydbpy.engine.command import DECLARED
from tests.fuzz.grammar import confined, request_for
from tests.fuzz.parsers import packed
from tests.fuzz.samples import DATA, KEY_OF, LIBRARY, ODD_WORDS, damaged
from tests.support.servers import WAIT_SECONDS, Server

MAX_RESIDENT = 2**30
_CASES_PER_DATA_SET = 10
_RELAY = b"return redis.pcall(unpack(ARGV))"
_NO_MORE = object()
_PLAIN = [b"a", b"b", b"c", b"1", b"2"]
_SMALL = [b"0", b"1", b"1", b"2", b"3", b"10", b"-1"]
# Likely values, by a pattern for the argument's name.
_LIKELY = {
    "^(id|start|end|last-id|.*-id)$": [b"0", b"1", b"-1", b"1-1", b"3-1", b"-", b"+", b">", b"*"],
    "^(min|max)$": [b"0", b"2", b"(1", b"-inf", b"+inf", b"-", b"+", b"[a", b"(c"],
    "member|field|element|value|pivot|group|consumer|channel|name|message|arg": _PLAIN,
    "pattern": [b"*", b"s*", b"*->a", b"#", b"[a-z]?*"],
    "^script$": [b"return ARGV", b"return redis.call('get', KEYS[1])", b"error()", b"#!lua\n"],
    "^function$": [b"f"],
    "function-code": [LIBRARY],
    "encoding": [b"u8", b"i64", b"u63", b"i1"],
    "expression": [b"* * * * *", b"*/5 1-3 31 feb mon * ", b"@daily", b"0 0 29 2 *"],
    "zone": [b"UTC", b"Europe/London", b"Australia/Lord_Howe", b"Europe", b"No/Where"],
    "rule": [b"on", b"+get", b"~a", b"(", b")", b">pw"],
    "^command": [b"get", b"eval", b"sort", b"xread", b"zunion", b"config"],
    "parameter": [b"hz", b"save", b"maxmemory-policy", b"slowlog-max-len", b"lfu-decay-time"],
}


class LiveFuzzer:
    def __init__(self, directory, *flags):
        limits = ("--proto-max-bulk-len", "1mb", "--maxmemory", "256mb", "--save", "")
        self.server = Server(directory, "--server-threads", 4, *limits, *flags).start()
        self._log_checked = 0

    def close(self):
        self.server.kill()

    def exchange(self, data):
        """All that the server sends. The end of our input also ends a blocked command."""
        received = bytearray()
        with socket.create_connection(("127.0.0.1", self.server.port), WAIT_SECONDS) as sock:
            try:
                sock.sendall(data)
                sock.shutdown(socket.SHUT_WR)
                while chunk := sock.recv(2**16):
                    received += chunk
            except TimeoutError:
                raise AssertionError(f"no answer to {data[:2000]}") from None
            except OSError:
                # The server may hang up on input that it has not read.
                pass
        self._check_health(data)
        return bytes(received)

    def check_memory(self):
        info = self.exchange(b"INFO memory\r\n")
        assert int(re.search(rb"used_memory_rss:(\d+)", info)[1]) < MAX_RESIDENT

    def _check_health(self, data):
        with open(self.server.directory / "output.log", errors="replace") as log:
            log.seek(self._log_checked)
            news = log.read()
            self._log_checked = log.tell()
        assert "Traceback" not in news, f"{data[:2000]}\n{news}"
        assert self.server.process.poll() is None, f"the server died of {data[:2000]}\n{news}"


class DamagedBytes(LiveFuzzer):
    """For a server that has no command left that could reach out or stop it."""

    def __init__(self, directory):
        removed = ("migrate", "replicaof", "slaveof", "failover", "config", "shutdown")
        renames = [("--rename-command", name, "") for name in removed]
        super().__init__(directory, *(word for flag in renames for word in flag))

    def case(self, rng):
        replies = self.exchange(damaged(packed(rng.sample(DATA, 3)) + b"PING 'a b'\r\n", rng))
        assert b"internal error" not in replies, replies
        assert self.exchange(b"PING\r\n") == b"+PONG\r\n"
        if rng.random() < 0.01:
            self.check_memory()
            self.exchange(b"FLUSHALL\r\n")
        return b"Protocol error" not in replies


class Commands(LiveFuzzer):
    """Every command in turn, with likely and unlikely arguments: alone, in MULTI or in a script."""

    def __init__(self, directory):
        declare_all()
        self.commands = [command for command in DECLARED.values() if command.handler]
        # Bound but not listening, so the port is ours and whatever tries it is refused.
        self._held = socket.socket()
        self._held.bind(("127.0.0.1", 0))
        self._cases = 0
        super().__init__(directory, "--notify-keyspace-events", "KEA")

    def close(self):
        super().close()
        self._held.close()

    def case(self, rng):
        command = self.commands[self._cases % len(self.commands)]
        if self._cases % _CASES_PER_DATA_SET == 0:
            self._start_over()
        self._cases += 1
        requests = [self._request(command, rng) for _ in range(4)]
        wrapping = rng.random()
        if wrapping < 0.1:
            requests = [[b"MULTI"], *requests, [b"EXEC"]]
        elif wrapping < 0.2:
            requests = [[b"EVAL", _RELAY, b"0", *request] for request in requests]
        replies = self.exchange(packed([[b"HELLO", rng.choice((b"2", b"3"))], *requests]))
        assert b"internal error" not in replies, (requests, replies[-300:])
        if "admin" in command.categories:
            self._start_over()
        return command.name in ("sync", "psync") or _any_success(replies)

    def _start_over(self):
        # In connections of their own, since each may have to wait.
        self.exchange(b"FAILOVER ABORT\r\nCLIENT UNPAUSE\r\n")
        self.exchange(b"REPLICAOF NO ONE\r\n")
        self.exchange(packed([[b"FLUSHALL"], [b"FUNCTION", b"LOAD", b"REPLACE", LIBRARY], *DATA]))
        self.check_memory()

    def _request(self, command, rng):
        words = request_for(command, rng, lambda name: _word(command, name, rng))
        fixed = command.name.count("|") + 1
        for _ in range(rng.choice((0, 0, 0, 1, 2))):
            at = rng.randint(fixed, len(words))
            new = rng.choice(([], [rng.choice(ODD_WORDS)], words[fixed:][-2:]))
            words[at : at + rng.randrange(2)] = new
        if command.name == "shutdown":
            words.append(b"NOT-REALLY")
        if command.name == "client|pause" and b"WRITE" not in words[3:]:
            # Nothing can end a pause of all commands early.
            words[2:3] = [b"0"]
        return confined([bytes(word) for word in words], self._held.getsockname()[1])


def _word(command, name, rng):
    if name == "key":
        fitting = [key for category, key in KEY_OF.items() if category in command.categories]
        return rng.choice([*fitting * 12, *KEY_OF.values(), b"missing", b"text"])
    if rng.random() < 0.2:
        return rng.choice(ODD_WORDS)
    likely = next((words for pattern, words in _LIKELY.items() if re.search(pattern, name)), _SMALL)
    return damaged(rng.choice(likely), rng) if rng.random() < 0.05 else rng.choice(likely)


def _any_success(replies):
    """Also checks that they are RESP."""
    reader = hiredis.Reader(notEnoughData=_NO_MORE)
    reader.feed(replies)
    parsed = []
    # A map with an array for a key is RESP, but not Python.
    with contextlib.suppress(TypeError):
        while (reply := reader.gets()) is not _NO_MORE:
            parsed.append(reply)
    return any(not isinstance(reply, hiredis.ReplyError) for reply in parsed[1:])
