"""Connections in memory, which deliver in pieces, stall and break."""

import errno

from keydbpy.engine.client import Link
from keydbpy.engine.gates import NotYet
from keydbpy.protocol.encoder import encode_reply
from keydbpy.protocol.parser import RequestParser


class Connection(Link):
    """The replica's `Wire` at one end, and at the other a client of the primary."""

    local_address = "127.0.0.1:0"

    def __init__(self, world, caller, host):
        super().__init__()
        self.caller, self.host = caller, host
        self.unread = bytearray()
        self.ended = False
        self._world = world
        self._process = host.process
        self._parser = RequestParser()
        self._held_request = None
        self._on_drained = None
        self._client = self._process.engine.clients.new()
        self._client.address = self.local_address
        self._client.link = self
        self._process.engine.clients.register(self._client)
        self._process.connections.append(self)

    @property
    def stalled(self):
        return self.caller.isolated or self.host.isolated

    # The replica's end.

    def send(self, data):
        if not self.caller.process.disk.dead:
            self._parser.feed(data)

    def receive(self):
        if self.caller.process.is_loading_a_sync() and (self.stalled or not self.unread):
            # The replica's thread is waiting, so the rest of the world has to move from here.
            self._world.pass_time(200)
            self.host.take_turn()
        if self.stalled:
            return None
        if not self.unread:
            return b"" if self.ended else None
        chance = self._world.chance
        size = chance.randint(1, len(self.unread)) if chance.random() < 0.3 else len(self.unread)
        data = bytes(self.unread[:size])
        del self.unread[:size]
        return data

    def close(self):
        self.ended = True

    # The primary's end.

    def push(self, data):
        if not self.ended and not self._process.disk.dead:
            self.unread += data

    def hang_up(self, drain=False):
        self.ended = True

    def when_drained(self, task):
        self._on_drained = task

    def output_bytes(self):
        return len(self.unread)

    def cut(self):
        """Break, and lose some of what was on its way."""
        self.ended = True
        del self.unread[self._world.chance.randint(0, len(self.unread)) :]

    def serve(self):
        if self.ended:
            self._process.connections.remove(self)
            self._process.engine.retire(self._client)
            return
        while not self.stalled and (args := self._held_request or self._parser.next()):
            reply = self._process.dispatcher.dispatch(self._client, args)
            self._held_request = args if isinstance(reply, NotYet) else None
            if self._held_request:
                break
            if not self._client.replies_skipped:
                self.push(encode_reply(reply, 2))
        if self._on_drained is not None and not self.unread:
            task, self._on_drained = self._on_drained, None
            task()


class SimulatedNetwork:
    """As one machine sees it."""

    def __init__(self, world, machine):
        self.opened = None
        self._world = world
        self._machine = machine

    def connect(self, address, check):
        host = self._world.machine_at(address.port)
        if host is None or host.process is None or host.isolated or self._machine.isolated:
            raise OSError(errno.ECONNREFUSED, "Connection refused")
        self.opened = Connection(self._world, self._machine, host)
        return self.opened

    def listening_port(self):
        return self._machine.port
