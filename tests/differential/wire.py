"""A client that keeps every reply's RESP type, which client libraries throw away."""

from typing import NamedTuple

from hiredis import pack_command

_SIZED = "$="
_AGGREGATES = {"*": 1, "~": 1, ">": 1, "%": 2}


class Frame(NamedTuple):
    """`kind` is the type's first byte. `value` is bytes, a list of frames, or None for a null."""

    kind: str
    value: object

    def __repr__(self):
        return f"{self.kind}{self.value!r}"

    def is_error(self):
        return self.kind == "-"

    def leaves(self):
        if not isinstance(self.value, list):
            return [] if self.value is None else [self.value]
        return [leaf for item in self.value for leaf in item.leaves()]


class Wire:
    def __init__(self, server, protocol):
        self._socket = server.socket()
        self._input = self._socket.makefile("rb")
        self.ask("HELLO", protocol)

    def ask(self, *args):
        return self.ask_all([args])[0]

    def ask_all(self, commands):
        self._socket.sendall(b"".join(pack_command(tuple(args)) for args in commands))
        return [self.read() for _ in commands]

    def read(self):
        line = self._input.readline()
        if not line:
            raise ConnectionError("the server closed the connection")
        kind, text = chr(line[0]), line[1:-2]
        if kind == "_" or (kind in "$*" and text == b"-1"):
            return Frame(kind, None)
        if kind in _SIZED:
            return Frame(kind, self._input.read(int(text) + 2)[:-2])
        if kind in _AGGREGATES:
            return Frame(kind, [self.read() for _ in range(int(text) * _AGGREGATES[kind])])
        return Frame(kind, text)

    def close(self):
        self._input.close()
        self._socket.close()
