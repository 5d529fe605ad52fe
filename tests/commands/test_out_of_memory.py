"""Every write is tried with each of its allocations failing in turn."""

import itertools

import pytest

from keydbpy.protocol.parser import RequestParser
from keydbpy.protocol.replies import ErrorReply
from shards import heap
from tests.migration.writes import batches_of, differences, everything, lines, local
from tests.simulation.world import World

pytestmark = [pytest.mark.compiled, pytest.mark.structure]

# These store nothing themselves.
LEFT_OUT = ("MULTI", "EVAL", "FUNCTION", "SELECT", "PUBLISH", "SPUBLISH")
# These go key by key, or entry by entry.
STEPWISE = ("MSET", "XACKDEL", "XDELEX", "XTRIM %stream MAXLEN 1 DELREF")
# The collections are copies, so a change must first make their blocks their own.
MORE = """
{RENAME|COPY} %hash %string
RENAME %expiring %list
COPY %expiring %string REPLACE
MOVE %expiring 1
RESTORE %string SOON PAYLOAD REPLACE
MSET %string LONG %new LONG %list b %expiring d
SADD %new x ; SMOVE %set %new {a|b}
{HEXPIRE %hash SOON|HEXPIRE %fields SOON|HPERSIST %fields|HGETDEL %fields} FIELDS 3 a b c
HSETEX %hash EX SOON FIELDS 2 a LONG LONG b
{HSET %fields|HDEL %fields} a LONG b LONG
EXPIREMEMBER {%set|%zset|%hash|%fields} a SOON
PERSIST %fields a
KEYDB.HRENAME %hash a LONG
"""


class Server:
    def __init__(self):
        self._process = World().add(appendonly="no").process
        self._client = self._process.new_client()
        self._journal = RequestParser()
        self._process.engine.journal.set_store(lambda data: not self._journal.feed(bytes(data)))
        self.ask = local(self)

    def send(self, args):
        return [self._process.run(self._client, *args)]

    def state(self):
        return everything(self.ask, range(2))

    def effects(self):
        """Those since the last call."""
        records = iter(self._journal.next, None)
        return [words for words in records if words[0] not in (b"SELECT", b"MULTI", b"EXEC")]

    def prepare(self, line):
        """Returns the line's last command, which is still to be sent."""
        self.ask([["FLUSHALL"]])
        *setup, write = batches_of(self.ask, [line], "")[line]
        self.ask(setup)
        self.effects()
        return write

    def runs_out(self, words, allocations):
        heap.fail_after(allocations)
        try:
            (reply,) = self.send(words)
        finally:
            heap.fail_after(-1)
        return isinstance(reply, ErrorReply) and reply.text.startswith(b"OOM")


def test_a_write_that_finds_no_memory_changes_nothing_or_journals_the_steps_that_it_made():
    server, failures = Server(), 0
    for line in [*lines(), *lines(MORE)]:
        for allocations in () if line.startswith(LEFT_OUT) else itertools.count():
            write = server.prepare(line)
            expected = server.state()
            if not server.runs_out(write, allocations):
                break
            failures += 1
            found, effects = server.state(), server.effects()
            if effects:
                assert line.startswith(STEPWISE), (line, effects)
                server.prepare(line)
                server.ask(effects)
                expected = server.state()
            assert differences(found, expected) == {}, (line, allocations)
    assert failures > 300
