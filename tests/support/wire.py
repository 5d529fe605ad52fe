"""A connection that shows every frame as it was sent, pushes and errors included."""

import hiredis


class Wire:
    """Aggregates are read as lists, a push as a tuple, and the rest as text with its type byte.

    A bulk string is plain text, and a null is None.
    """

    def __init__(self, server, protocol=2):
        self.socket = server.socket()
        self._file = self.socket.makefile("rb")
        if protocol == 3:
            self("HELLO", 3)

    def __call__(self, *words):
        self.send(*words)
        return self.read()

    def send(self, *words):
        """One string is split at its spaces."""
        self.socket.sendall(hiredis.pack_command(words if words[1:] else tuple(words[0].split())))

    def read(self):
        line = self._file.readline().decode("latin-1").removesuffix("\r\n")
        if not line:
            raise EOFError
        kind, rest = line[0], line[1:]
        if kind == "_" or (kind in "$*" and rest == "-1"):
            return None
        if kind in "$=":
            return self._file.read(int(rest) + 2)[:-2].decode("latin-1")
        if kind in "*~>%":
            items = [self.read() for _ in range(int(rest) * (2 if kind == "%" else 1))]
            return tuple(items) if kind == ">" else items
        return line

    def until(self, *words):
        """Every frame that comes before the reply to a fresh `ECHO`, after sending `words`."""
        if words:
            self.send(*words)
        self.send("ECHO", "the end")
        return list(iter(self.read, "the end"))

    def close(self):
        self._file.close()
        self.socket.close()
