"""Applies a primary's stream to the data, a whole unit at a time."""

from typing import Final

from keydbpy.engine.client import Client
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.log import shown
from keydbpy.protocol.parser import RequestParser
from keydbpy.protocol.replies import ErrorReply, Reply
from keydbpy.replication.network import LinkError
from keydbpy.replication.script_failures import ScriptFailures

_ABOUT_THE_LINK: Final = frozenset([b"PING", b"REPLPING", b"REPLCONF"])
_SCRIPTS: Final = frozenset([b"EVAL", b"EVALSHA"])
_MAX_BULK: Final = 2**40


class Diverged(LinkError):
    """A record did not apply, so the data no longer matches any point of the stream."""


def stream_parser() -> RequestParser:
    """The primary has accepted the stream's values, whatever this server's own limit is."""
    parser = RequestParser()
    parser.max_bulk = _MAX_BULK
    return parser


class Applier:
    """A transaction waits here until its `EXEC`, so a link that breaks leaves no half of one.

    It holds one unit and one `feed` at most. The primary has bounded the unit, and a lower limit
    here would refuse it again at every reconnection.
    """

    def __init__(self, client: Client, script_failures: ScriptFailures) -> None:
        self.ack_wanted = False
        self._client: Final = client
        self._script_failures: Final = script_failures
        self._parser: Final = stream_parser()
        # The bytes from `_applied` on, and the commands parsed from them.
        self._raw: Final = bytearray()
        self._commands: list[list[bytes]] = []
        self._applied = 0
        # How many of those bytes and commands make whole units.
        self._whole_bytes = 0
        self._whole_commands = 0
        self._in_transaction = False

    def feed(self, data: bytes) -> bool:
        """Returns whether there is something to `apply`."""
        parser = self._parser
        self._raw.extend(data)
        parser.feed(data)
        while (args := parser.next()) is not None:
            name = args[0].upper()
            if name in _ABOUT_THE_LINK:
                self.ack_wanted |= len(args) > 1 and args[1].upper() == b"GETACK"
            else:
                self._commands.append(args)
                if name == b"MULTI" or name == b"EXEC":
                    self._in_transaction = name == b"MULTI"
            if not self._in_transaction:
                self._whole_bytes = parser.consumed() - self._applied
                self._whole_commands = len(self._commands)
        return self._whole_bytes > 0

    def apply(self, dispatcher: Dispatcher) -> None:
        """The dispatcher keeps the script lock throughout."""
        client = self._client
        journal = dispatcher.engine.journal
        journal.begin_relay()
        queued: list[list[bytes]] = []
        for args in self._commands[: self._whole_commands]:
            was_queuing = client.transaction is not None
            reply = dispatcher.dispatch(client, args)
            if isinstance(reply, ErrorReply):
                self._check(args, reply)
            if was_queuing and client.transaction is not None:
                queued.append(args)
            elif was_queuing and isinstance(reply, list):
                for index in range(len(reply)):
                    self._check(queued[index], reply[index])
                queued.clear()
        journal.relay(bytes(self._raw[: self._whole_bytes]), client.db)
        del self._raw[: self._whole_bytes]
        self._commands = self._commands[self._whole_commands :]
        self._applied += self._whole_bytes
        self._whole_bytes = self._whole_commands = 0

    def _check(self, args: list[bytes], reply: Reply) -> None:
        if not isinstance(reply, ErrorReply):
            return
        if args[0].upper() not in _SCRIPTS or reply.text.startswith(b"NOSCRIPT"):
            reason = reply.text.partition(b", with args")[0]
            raise Diverged(f"its {shown(args[0])} failed here with {shown(reason)}")
        self._script_failures.add(reply.text)
