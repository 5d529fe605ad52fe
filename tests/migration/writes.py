"""Gives a server the writes of writes.txt, and reads back all that it holds."""

import itertools
import re
import shlex
from pathlib import Path

import hiredis
import pytest

from keydbpy.protocol.encoder import encode_reply
from tests.persistence.samples import YEAR_2100

LIBRARY = "#!lua name=lib\nredis.register_function('answer', function() return 42 end)"
TEMPLATES = {
    "string": "SET % 10",
    "word": "SET % word",
    "expiring": "SET % 10 EXAT 4000000000",
    "list": "RPUSH % 3 1 2 4",
    "set": "SADD % a b c",
    "hash": "HSET % a 1 b 2 c 3",
    "fields": "HSET % a 1 b 2 c 3 ; HEXPIREAT % 4000000000 FIELDS 2 a b",
    "zset": "ZADD % 1 a 2 b 3 c",
    "geo": "GEOADD % 13 38 a 13.1 38.2 b 15 37 c",
    "stream": "XADD % 1 f a ; XADD % 2 f b ; XADD % 3 g c ; XADD % 4 f d ; XGROUP CREATE % group 0"
    " ; XREADGROUP GROUP group one COUNT 3 STREAMS % > ; XACK % group 1"
    " ; XGROUP SETID % group 3 ENTRIESREAD 3",
}
_CHOICES = re.compile(r"\{(.*?)\}")


def lines(text=None):
    """With each choice made."""
    for line in (text or Path(__file__).with_name("writes.txt").read_text()).splitlines():
        if line and not line.startswith("#"):
            parts = [part.split("|") for part in _CHOICES.split(line)]
            yield from map("".join, itertools.product(*parts))


def commands_of(line):
    line = line.replace("SOON", "1000000000").replace("LATER", str(YEAR_2100 // 1000))
    return [shlex.split(command) for command in line.split(" ; ")]


class Remote:
    """Sends a batch of commands, and gives the replies as RESP2 has them, errors included."""

    def __init__(self, server):
        self._socket = server.socket()
        self._reader = hiredis.Reader()

    def __call__(self, commands):
        self._socket.sendall(b"".join(hiredis.pack_command(tuple(words)) for words in commands))
        replies = []
        while len(replies) < len(commands):
            if (reply := self._reader.gets()) is False:
                self._reader.feed(self._socket.recv(1 << 20) or pytest.fail("it hung up"))
            else:
                replies.append(reply)
        return replies


def local(machine):
    """The same, for a server in this process."""

    def ask(commands):
        reader = hiredis.Reader()
        for words in commands:
            args = [word if isinstance(word, bytes) else str(word).encode() for word in words]
            reader.feed(encode_reply(machine.send(args)[0], 2))
        return [reader.gets() for _ in commands]

    return ask


def batches_of(ask, chosen, label):
    """Stores the templates, and returns each line's commands. Each label has keys of its own."""
    used = {name for line in chosen for name in _templates_in(line)}
    ask([["DEL", *TEMPLATES], *_templates(used), ["FUNCTION", "LOAD", "REPLACE", LIBRARY]])
    payload, functions, digest = ask([["DUMP", "zset"], ["FUNCTION", "DUMP"], ["DIGEST", "string"]])
    values = {"PAYLOAD": payload, "FUNCTIONS": functions, "LIBRARY": LIBRARY, "LONG": "x" * 100}
    values["DIGEST"] = digest if isinstance(digest, bytes) else "0"
    return {line: _batch(line, label, values) for line in chosen}


def write_all(ask, chosen, label):
    """Returns the lines that the server accepted."""
    batches = batches_of(ask, list(chosen), label)
    replies = iter(ask([words for batch in batches.values() for words in batch]))
    failures = {
        line: sum(isinstance(next(replies), Exception) for _ in batch)
        for line, batch in batches.items()
    }
    return [line for line, count in failures.items() if not count]


def _templates_in(line):
    return [name for name in TEMPLATES if f"%{name} " in f"{line} "]


def _templates(names):
    return [words for name in names for words in commands_of(TEMPLATES[name].replace("%", name))]


def _batch(line, label, values):
    """The line is in its keys' names, so that a difference names it."""
    suffix = f" {label}: {line}"
    return [["COPY", name, f"%{name}{suffix}"] for name in _templates_in(line)] + [
        [word + suffix if word[0] == "%" else values.get(word, word) for word in words]
        for words in commands_of(line)
    ]


def everything(ask, databases=range(3)):
    """By database and key: the type, the value, and the deadlines of the key and its fields."""
    found = {}
    for db in databases:
        _, keys = ask([["SELECT", db], ["KEYS", "*"]])
        kinds = ask([["TYPE", key] for key in keys])
        values = ask([_READS[kind][0](key) for key, kind in zip(keys, kinds, strict=True)])
        deadlines = ask([["PEXPIRETIME", key] for key in keys])
        for key, kind, value, deadline in zip(keys, kinds, values, deadlines, strict=True):
            value = _READS[kind][1](value)
            if kind == b"hash":
                value = value, _field_deadlines(ask, key, list(value))
            found[db, key] = kind, value, deadline
    ask([["SELECT", 0]])
    return found


def differences(ours, theirs):
    return {
        key: (ours.get(key), theirs.get(key))
        for key in ours.keys() | theirs.keys()
        if ours.get(key) != theirs.get(key)
    }


def _field_deadlines(ask, key, fields):
    (times,) = ask([["HPEXPIRETIME", key, "FIELDS", len(fields), *fields]])
    if isinstance(times, Exception):
        assert "unknown command" in str(times)
        return {}
    return {field: when for field, when in zip(fields, times, strict=True) if when != -1}


def _paired(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _stream(flat):
    facts = _paired(flat)
    groups = {
        group[b"name"]: (
            group[b"last-delivered-id"],
            group[b"entries-read"],
            group[b"pending"],
            _consumers(group),
        )
        for group in map(_paired, facts[b"groups"])
    }
    names = b"length last-generated-id max-deleted-entry-id entries-added entries".split()
    if facts.get(b"iids-tracked"):
        names += [b"idmp-duration", b"idmp-maxsize", b"pids-tracked", b"iids-tracked"]
    return [facts[name] for name in names], groups


def _consumers(group):
    """Here, entries that XNACK has released belong to a consumer with no name."""
    return {
        one[b"name"]: one[b"pending"] for one in map(_paired, group[b"consumers"]) if one[b"name"]
    }


_READS = {
    b"string": (lambda key: ["GET", key], bytes),
    b"list": (lambda key: ["LRANGE", key, 0, -1], list),
    b"set": (lambda key: ["SMEMBERS", key], set),
    b"hash": (lambda key: ["HGETALL", key], _paired),
    b"zset": (
        lambda key: ["ZRANGE", key, 0, -1, "WITHSCORES"],
        lambda flat: [(member, float(score)) for member, score in _paired(flat).items()],
    ),
    b"stream": (lambda key: ["XINFO", "STREAM", key, "FULL", "COUNT", 0], _stream),
}
