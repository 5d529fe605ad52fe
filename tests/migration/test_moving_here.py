"""All that a real server holds moves here whole, by each route, or is refused by name."""

import shutil
from dataclasses import dataclass

import pytest
import redis

from keydbpy.persistence.loading import LoadError
from tests.migration.writes import (
    Remote,
    commands_of,
    differences,
    everything,
    lines,
    local,
    write_all,
)
from tests.persistence.samples import fill
from tests.support.sentinels import is_following
from tests.support.servers import Server, lasting_server, wait_for

FAMILIES = ["redis", "valkey", "redis8"]
# What Redis 8 has that we cannot hold, with what the refusal of its snapshot and its payload says.
UNHELD = {
    "ARSET k 0 v": "an array",
    "VADD k VALUES 2 1 2 element": "the type vectorset",
}
# Writes, and options of writes, that end a link or a start. Others must be in writes.txt.
REFUSED = {
    *("ardel", "ardelrange", "arinsert", "armset", "arring", "arseek", "arset"),
    *("vadd", "vrem", "vsetattr"),
    *("cluster|flushslot", "trimslots", "pfdebug"),
}
# The first is recorded as a DEL, and the second would leave nothing to compare.
LEFT_OUT = {"migrate", "flushall"}


@dataclass
class Source:
    server: Server
    replica: Server
    accepted: list[str]
    contents: dict


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    with lasting_server(tmp_path_factory.mktemp("replica"), "--server-threads", 4) as server:
        yield server


@pytest.fixture(scope="module", params=FAMILIES)
def source(request, tmp_path_factory, peer, replica):
    """Half of its data is in its AOF's base and our full sync, and half came as records."""
    flags = ("--save", "", "--appendonly", "yes", "--repl-diskless-sync-delay", 0)
    flags += ("--aof-timestamp-enabled", "yes")
    program = [peer(f"{request.param}-server")]
    with lasting_server(tmp_path_factory.mktemp("source"), *flags, program=program) as server:
        r, ask = server.client(), Remote(server)
        fill(r)
        write_all(ask, [line for line in lines() if "%" in line], "before")
        r.bgrewriteaof()
        wait_for(lambda: not r.info("persistence")["aof_rewrite_in_progress"])
        replica.client().replicaof("127.0.0.1", server.port)
        wait_for(lambda: is_following(replica, server))
        accepted = write_all(ask, lines(), "after")
        fill(server.client(db=2))
        r.save()
        yield Source(server, replica, accepted, everything(ask))
        replica.client().replicaof("NO", "ONE")


def test_by_replicaof(source):
    theirs, ours = source.server.client(), source.replica.client()
    offset = theirs.info()["master_repl_offset"]

    def caught_up():
        info = ours.info("replication")
        assert info["master_link_status"] == "up", info["master_link_error"]
        return info["master_repl_offset"] >= offset

    wait_for(caught_up)
    assert differences(everything(Remote(source.replica)), source.contents) == {}
    assert (theirs.info()["sync_full"], ours.function_list()) == (1, theirs.function_list())


@pytest.mark.parametrize("appendonly", ["no", "yes"], ids=["snapshot", "aof"])
def test_by_file(source, boot, tmp_path, appendonly):
    shutil.copytree(source.server.directory, tmp_path / "data")
    machine = boot(appendonly=appendonly)
    assert differences(everything(local(machine)), source.contents) == {}
    assert machine.run("FCALL answer 0") == 42


def test_by_migrate(source, server):
    ask = Remote(source.server)
    for db in range(3):
        _, keys = ask([["SELECT", db], ["KEYS", "*"]])
        migrate = ["MIGRATE", "127.0.0.1", server.port, "", db, 60_000, "COPY", "KEYS", *keys]
        assert ask([migrate]) == [b"OK"]
    ours = everything(Remote(server))
    # It sends the time that a key has left, so the deadline moves by the time on the way.
    for key, (_, _, deadline) in source.contents.items():
        if deadline > 0 and 0 <= ours[key][2] - deadline < 60_000:
            ours[key] = (*ours[key][:2], deadline)
    assert differences(ours, source.contents) == {}


def test_every_write_and_option_that_it_lists_is_tried_or_refused_on_purpose(source):
    tried = set()
    for command in (words for line in source.accepted for words in commands_of(line)):
        words = [word.lower() for word in command]
        for name in (words[0], "|".join(words[:2])):
            tried.update([name], (f"{name} {word}" for word in words))
    ask = Remote(source.server)
    listed = set()
    for name in write_commands(ask) - REFUSED - LEFT_OUT:
        ((_, docs),) = ask([["COMMAND", "DOCS", name]])
        listed.update([name], (f"{name} {token}" for token in tokens_in(docs)))
    assert len(listed) > 200
    assert listed - tried - REFUSED == set()


def write_commands(ask):
    (commands,) = ask([["COMMAND"]])
    commands += [child for command in commands for child in command[9]]
    return {command[0].decode().lower() for command in commands if b"write" in command[2]}


def tokens_in(flat):
    fields = dict(zip(flat[::2], flat[1::2], strict=True))
    if b"token" in fields:
        yield fields[b"token"].decode().lower()
    for argument in fields.get(b"arguments", []):
        yield from tokens_in(argument)


def test_its_format_is_one_whose_types_and_opcodes_were_gone_through(source):
    header = (source.server.directory / "dump.rdb").read_bytes()[:9]
    assert header in (b"REDIS0011", b"REDIS0014", b"VALKEY080")


def test_what_we_cannot_hold_is_named_by_each_route(start_peer, boot, tmp_path, r):
    theirs = start_peer("redis8", "--appendonly", "yes")
    ask = Remote(theirs)
    for number, (line, named) in enumerate(UNHELD.items()):
        ask([["FLUSHALL"], ["BGREWRITEAOF"]])
        wait_for(lambda: not theirs.client().info("persistence")["aof_rewrite_in_progress"])
        *_, payload = ask([*commands_of(line), ["SAVE"], ["DUMP", "k"]])
        with pytest.raises(redis.ResponseError, match=f"cannot hold .*{named}"):
            r.restore("k", 0, payload)
        shutil.copytree(theirs.directory, tmp_path / str(number))
        with pytest.raises(LoadError, match=f'key "k": this server cannot hold .*{named}'):
            boot(str(number), appendonly="no")
        with pytest.raises(LoadError, match=f'in answer to "{commands_of(line)[-1][0]}"'):
            boot(str(number))
