"""What a replica says to its primary before the data flows."""

import re
from collections import deque
from typing import NamedTuple

from keydbpy.config.config import Config
from keydbpy.config.settings.replication import (
    MASTERAUTH,
    MASTERUSER,
    REPLICA_ANNOUNCE_IP,
    REPLICA_ANNOUNCE_PORT,
)
from keydbpy.engine.position import Position
from keydbpy.log import shown
from keydbpy.protocol.encoder import encode_command
from keydbpy.protocol.replies import to_bytes
from keydbpy.replication.network import LinkError

_MAX_LINE = 4096
# Valkey sends its own format, which has deadlines of fields, only to this version or a later one.
# Other servers refuse the option.
_VALKEY_VERSION = [b"REPLCONF", b"version", b"9.0.0"]
_FULL = re.compile(rb"\+FULLRESYNC ([0-9a-f]{40}) ([0-9]{1,18})")
_PARTIAL = re.compile(rb"\+CONTINUE(?: ([0-9a-f]{40}))?")
_SIZED = re.compile(rb"\$([0-9]{1,18})")
_MARKED = re.compile(rb"\$EOF:(.{40})", re.DOTALL)


class Resumed(NamedTuple):
    """The stream goes on, under this id if there is one."""

    history: bytes | None


class SnapshotFollows(NamedTuple):
    """It is `size` bytes long, or else ends with `end_mark`."""

    history: bytes
    offset: int
    size: int
    end_mark: bytes


class Handshake:
    """Send `greeting`, then `feed` it what comes and send what it returns, until `outcome`."""

    def __init__(
        self, config: Config, port: int, uuid: bytes, position: Position | None, failover: bool
    ) -> None:
        self.outcome: Resumed | SnapshotFollows | None = None
        # The primary has agreed to serve this replica.
        self.accepted = False
        self.primary_is_keydb = False
        # What came after the handshake's last line.
        self.rest = b""
        requests = _introduction(config, port, uuid)
        self.greeting = b"".join(encode_command(request) for request in requests)
        self._unanswered = deque(requests)
        self._position = position
        self._failover = failover
        self._full: re.Match[bytes] | None = None

    def feed(self, data: bytes) -> bytes:
        self.rest += data
        answer = b""
        while self.outcome is None and b"\n" in self.rest:
            line, _, self.rest = self.rest.partition(b"\n")
            # Empty lines show that a primary is alive while it prepares a snapshot.
            if line := line.removesuffix(b"\r"):
                answer += self._take_line(line)
        if self.outcome is None and len(self.rest) > _MAX_LINE:
            raise LinkError("it does not speak Redis's protocol")
        return answer

    def _take_line(self, line: bytes) -> bytes:
        if self._unanswered:
            self._check_reply(self._unanswered.popleft(), line)
            return b"" if self._unanswered else self._request_stream()
        if self._full is not None:
            self.outcome = _snapshot_header(self._full, line)
        elif (partial := _PARTIAL.fullmatch(line)) and self._position is not None:
            self.outcome = Resumed(partial[1])
        elif full := _FULL.fullmatch(line):
            self._full = full
        else:
            raise LinkError(f"it answered PSYNC with {shown(line)}")
        self.accepted = True
        return b""

    def _check_reply(self, request: list[bytes], line: bytes) -> None:
        agreed = line.startswith(b"+")
        if request == _VALKEY_VERSION:
            return
        if request[1:2] == [b"uuid"] and request[0] == b"REPLCONF":
            self.primary_is_keydb = agreed
        elif not agreed and not (request[0] == b"PING" and line.startswith(b"-NOPERM")):
            # An error can quote its request, and this one holds a password.
            said = line.split(b",")[0] if request[0] == b"AUTH" else line
            hint = " (is masterauth set?)" if line.startswith(b"-NOAUTH") else ""
            raise LinkError(f"it answered {request[0].decode()} with {shown(said)}{hint}")

    def _request_stream(self) -> bytes:
        position = self._position
        request = [b"PSYNC", b"?", b"-1"]
        if position is not None:
            request = [b"PSYNC", position.history, b"%d" % (position.offset + 1)]
        return encode_command([*request, b"FAILOVER"] if self._failover else request)


def _introduction(config: Config, port: int, uuid: bytes) -> list[list[bytes]]:
    requests = []
    if config[MASTERAUTH]:
        user = [to_bytes(config[MASTERUSER])] if config[MASTERUSER] else []
        requests.append([b"AUTH", *user, to_bytes(config[MASTERAUTH])])
    requests.append([b"PING"])
    port = config[REPLICA_ANNOUNCE_PORT] or port
    requests.append([b"REPLCONF", b"listening-port", b"%d" % port])
    if config[REPLICA_ANNOUNCE_IP]:
        requests.append([b"REPLCONF", b"ip-address", to_bytes(config[REPLICA_ANNOUNCE_IP])])
    requests.append(b"REPLCONF capa eof capa psync2 capa keydbpy".split())
    requests.append(_VALKEY_VERSION)
    # Only KeyDB knows this one, which is how it is told from the others.
    requests.append([b"REPLCONF", b"uuid", uuid])
    return requests


def _snapshot_header(full: re.Match[bytes], line: bytes) -> SnapshotFollows:
    if marked := _MARKED.fullmatch(line):
        return SnapshotFollows(full[1], int(full[2]), 0, marked[1])
    if sized := _SIZED.fullmatch(line):
        return SnapshotFollows(full[1], int(full[2]), int(sized[1]), b"")
    raise LinkError(f"it sent {shown(line)} in place of a snapshot")
