"""Fuzzers that call a parser in this process.

Each is made with a directory of its own, and `case(rng)` raises unless the parser gave a sound
result or its one proper error. It returns whether the input was accepted.
"""

import logging
import re

import hiredis

from keydbpy.acl.rights import Rights
from keydbpy.acl.selector import CATEGORIES, RuleError
from keydbpy.commands import declare_all
from keydbpy.config.config import Config
from keydbpy.config.files import ConfigError
from keydbpy.config.loading import load_arguments
from keydbpy.config.rewrite import rewrite
from keydbpy.engine.command import DECLARED
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.persistence.aof.manifest import parse_manifest
from keydbpy.persistence.aof.records import DamageError, RecordReader
from keydbpy.persistence.aof.replay import RecordError, Replay
from keydbpy.persistence.disk import SystemDisk
from keydbpy.persistence.rdb.format import RdbError, crc64
from keydbpy.persistence.rdb.payload import dump_value, restore_value
from keydbpy.persistence.rdb.reader import Contents, read_rdb
from keydbpy.persistence.rdb.source import Source
from keydbpy.protocol.parser import ProtocolError, RequestParser
from keydbpy.protocol.replies import CommandError
from keydbpy.server.assembly import assemble_core
from shards.clock import ManualClock
from tests.fuzz.samples import DATA, ODD_WORDS, damaged
from tests.fuzz.stored import stored_samples
from tests.support.manual_engine import START

_REACHES_OUT = re.compile(rb"migrate|replicaof|slaveof|failover|config", re.IGNORECASE)


def packed(requests):
    return b"".join(hiredis.pack_command(tuple(request)) for request in requests)


class Requests:
    """However a stream is cut up, it gives the same requests and the same verdict."""

    def __init__(self, directory):
        self._inline = b"""SET "a\\x41\\n" 'b\\'c'\r\n\r\nPING\n*0\r\n*-1\r\n"""

    def case(self, rng):
        stream = damaged(packed(rng.sample(DATA, 2)) + self._inline + packed(DATA[:1]), rng)
        guest = rng.random() < 0.2
        whole = self._parse(stream, len(stream) or 1, guest)
        assert whole == self._parse(stream, rng.choice((1, 2, 7, 50)), guest), stream
        return None not in whole

    def _parse(self, stream, step, guest):
        parser = RequestParser()
        parser.guest = guest
        found = []
        try:
            for start in range(0, len(stream), step):
                parser.feed(stream[start : start + step])
                found += iter(parser.next, None)
                assert parser.buffered() <= 64 * len(stream), stream
        except ProtocolError:
            found.append(None)
        return found


class Payloads:
    """A value that `RESTORE` accepts can be measured, copied, dumped and restored again."""

    def __init__(self, directory):
        self._payloads = stored_samples(directory).payloads

    def case(self, rng):
        payload = rng.choice(self._payloads)
        body = damaged(payload[:-10], rng) + payload[-10:-8]
        try:
            value = restore_value(body + crc64(body).to_bytes(8, "little"), START, "auto")
        except CommandError:
            return False
        if not isinstance(value, bytes):
            assert value.memory_usage() > 0
            again = restore_value(dump_value(value.copy()), START, "auto")
            assert again.length() == value.length(), body
        return True


class Snapshots:
    def __init__(self, directory):
        self._files = stored_samples(directory).snapshots

    def case(self, rng):
        # A checksum of 0 is not checked, so the damage reaches the parser.
        data = damaged(rng.choice(self._files)[:-8], rng) + bytes(8)
        try:
            read_rdb(Source(data), Contents(16), START, "auto")
        except RdbError:
            return False
        return True


class AppendOnlyFiles(logging.Handler):
    """Replays into an engine that has no sockets. A fault in a command shows in the log."""

    def __init__(self, directory):
        super().__init__(logging.ERROR)
        samples = stored_samples(directory)
        self._file = samples.increment
        parser = RequestParser()
        parser.feed(self._file)
        self._records = [words for words in iter(parser.next, None) if words[0][:1] != b"#"]
        self._manifest = samples.manifest
        self._path = directory / "damaged.aof"
        node = assemble_core(Config(), ManualClock(START)).node
        self._dispatcher = Dispatcher(node.engine)
        self._faults = []

    def emit(self, record):
        self._faults.append(self.format(record))

    def _with_odd_word(self, rng):
        """Well framed and without checksums, so that the damage gets as far as a command."""
        records = [list(words) for words in self._records]
        words = rng.choice(records)
        at = rng.randrange(len(words))
        words[at] = rng.choice((damaged(words[at], rng), rng.choice(ODD_WORDS)))
        return packed(records)

    def case(self, rng):
        try:
            parse_manifest(damaged(self._manifest, rng))
        except ValueError as error:
            assert type(error) is ValueError, error
        data = damaged(self._file, rng) if rng.random() < 0.5 else self._with_odd_word(rng)
        if _REACHES_OUT.search(data):
            return False
        self._path.write_bytes(data)
        for request in ([b"FLUSHALL"], [b"FUNCTION", b"FLUSH"]):
            self._dispatcher.dispatch(self._dispatcher.engine.clients.new(), request)
        file = SystemDisk().open(str(self._path))
        logging.getLogger("keydbpy").addHandler(self)
        try:
            Replay(self._dispatcher).run(RecordReader(file, 0))
        except (DamageError, RecordError):
            return False
        finally:
            file.close()
            logging.getLogger("keydbpy").removeHandler(self)
            faults, self._faults = self._faults, []
            assert not faults, faults
        return True


class ConfigFiles:
    """A file loads or gets one line of error, and what it loads to survives CONFIG REWRITE.

    No server is started from it, and it includes no other file.
    """

    def __init__(self, directory):
        self._path = directory / "fuzzed.conf"
        self._settings = list(Config().settings.items())

    def case(self, rng):
        data = b"\n".join(self._line(rng) for _ in range(rng.randint(1, 3)))
        data = damaged(data, rng) if rng.random() < 0.5 else data
        self._path.write_bytes(re.sub(rb"(?i)include", b"", data))
        try:
            config = self._load()
        except ConfigError as error:
            assert "fuzzed.conf" in str(error) and str(error).isprintable(), data
            return False
        self._path.write_bytes(b"")
        rewrite(config, lambda included: [])
        again = self._load()
        assert all(again.rendered(one) == config.rendered(one) for _, one in self._settings), data
        return True

    def _line(self, rng):
        name, setting = rng.choice(self._settings)
        words = setting.render(setting.default).encode().split() or [b'""']
        if rng.random() < 0.5:
            words[rng.randrange(len(words))] = rng.choice([*ODD_WORDS, b'"\\x00\\n\\xff"', b"9gb"])
        return b" ".join([name.encode(), *words])

    def _load(self):
        config = Config()
        load_arguments(config, [str(self._path)])
        return config


class AclRules:
    """Rules are refused, or give rights that read back from their own description."""

    def __init__(self, directory):
        declare_all()
        names = [*DECLARED, *(f"@{name}" for name in CATEGORIES), "@all", "select|0", "get|a"]
        self._commands = [sign + name.encode() for name in names for sign in (b"+", b"-")]
        self._others = b"""on off nopass resetpass reset >pw <pw ~* ~a* %R~* %W~[ab]? %RW~\\* &* &a
            allkeys resetkeys allchannels resetchannels nocommands allcommands clearselectors
            alldbs resetdbs db=0,1 db=2 -pfdebug
            +@read -@slow +@string +get -get +get|a ( ) (+get ~a) ()""".split()

    def case(self, rng):
        pools = [rng.choice((self._commands, self._others)) for _ in range(rng.randint(1, 8))]
        rules = [rng.choice(pool) for pool in pools]
        rules = [damaged(rule, rng) if rng.random() < 0.1 else rule for rule in rules]
        try:
            rights = Rights().changed(rules)
        except RuleError:
            return False
        again = Rights().changed(b" ".join(rights.rules()).split())
        assert again.rules() == rights.rules(), rules
        for command in [DECLARED["get"], *rng.sample(list(DECLARED.values()), 20)]:
            args = [rng.choice((b"a", b"1", b"ab")) for _ in range(abs(command.arity) + 1)]
            assert again.denial(command, args, 1) == rights.denial(command, args, 1), rules
        return True
