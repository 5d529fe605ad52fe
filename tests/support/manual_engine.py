"""An engine without threads or sockets, on a clock that a test moves by hand."""

from keydbpy import commands
from keydbpy.config.config import Config
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.engine.expiry import Sweeper, has_work
from keydbpy.members.deadlines import drop_due
from keydbpy.protocol.parser import RequestParser
from keydbpy.protocol.replies import ErrorReply, Status
from shards.clock import ManualClock

START = 1_800_000_000_000
_FRAMING = (b"SELECT", b"MULTI", b"EXEC")


class ManualEngine:
    def __init__(self):
        commands.declare_all()
        self.clock = ManualClock(START)
        self.engine = Engine(Config(), self.clock)
        self.engine.hooks.members_due.listen(drop_due)
        self.dispatcher = Dispatcher(self.engine)
        self.client = self.engine.clients.new()
        self._parser = RequestParser()
        self._events = []
        self.engine.journal.set_store(self._store)
        self.engine.hooks.key_event.listen(self._note_event)

    def __call__(self, line):
        """Run a command whose words hold no spaces. A status or an error comes back as `str`."""
        reply = self.dispatcher.dispatch(self.client, line.encode().split())
        if isinstance(reply, (Status, ErrorReply)):
            return reply.text.decode()
        return reply

    def effects(self):
        """Those journaled since the last call, as lines."""
        self.engine.journal.commit()
        records = iter(self._parser.next, None)
        return [b" ".join(words).decode() for words in records if words[0] not in _FRAMING]

    def events(self):
        """The keyspace events since the last call."""
        events, self._events = self._events, []
        return events

    def sweep(self):
        """Run the background expiry until it has no more to do."""
        for stripe in self.engine.keyspace.stripes:
            sweeper = Sweeper(stripe)
            while has_work(stripe, self.clock.now_ms()):
                self.dispatcher.exclusively(sweeper.sweep)

    def _store(self, data):
        self._parser.feed(data)
        return True

    def _note_event(self, call, event_class, event, key):
        self._events.append(f"{event.decode()} {key.decode()}")
