"""Walks the command table. Keys are found by each command's syntax, not by its key specs."""

import random
import socket
from contextlib import closing

import pytest

from keydbpy.acl.rights import Rights
from keydbpy.commands import declare_all
from keydbpy.engine import flags as flag
from keydbpy.engine.command import DECLARED
from tests.fuzz.grammar import Key, confined, request_for
from tests.support.servers import wait_for
from tests.support.wire import Wire

HANDSHAKE = {"auth", "hello", "quit", "reset"}
# The keys that these pass to a script are checked when a run touches them.
DEFINE_JOBS = {"keydb.cron", "job|set", "job|schedule"}
# Runs each request of ARGV, where a count precedes its words, and keeps the errors.
RELAY = """
local at = 1
while at <= #ARGV do
    local reply = redis.pcall(unpack(ARGV, at + 1, at + ARGV[at]))
    redis.call('rpush', KEYS[1], type(reply) == 'table' and reply.err or 'it ran')
    at = at + ARGV[at] + 1
end
"""


@pytest.fixture(scope="module")
def samples():
    """By command, requests with its options in various combinations."""
    declare_all()
    rng = random.Random(1)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield {
            command: [
                confined(request, held.getsockname()[1]) for request in requests_for(command, rng)
            ]
            for command in DECLARED.values()
        }


def requests_for(command, rng):
    by_shape = {}
    for _ in range(20):
        request = request_for(command, rng, lambda name: b"mine" if name == "key" else b"1")
        request += [b"1"] * (abs(command.arity) - len(request))
        if command.name == "migrate" and b"KEYS" in request:
            request[3] = b""
        if command.accepts(len(request)) and not is_shift_count(request):
            by_shape[tuple(isinstance(word, Key) for word in request)] = request
    return list(by_shape.values())[:6]


def is_shift_count(request):
    """The syntax of BITOP allows a key where a shift takes its number of bits."""
    return request[0] == b"bitop" and request[1].endswith(b"SHIFT") and len(request) > 4


@pytest.fixture(scope="module")
def trespasses(samples):
    """Each request with one of its keys at a time changed to someone else's."""
    found = [
        (command, [*request[:at], b"theirs", *request[at + 1 :]])
        for command, requests in samples.items()
        for request in requests
        for at, word in enumerate(request)
        if isinstance(word, Key) and not (command.name in DEFINE_JOBS and at > 2)
    ]
    with_keys = {
        command
        for command in DECLARED.values()
        if any("not_key" not in spec.access for spec in command.key_specs)
    }
    assert {command.name for command in with_keys ^ {command for command, _ in found}} == set()
    return found


@pytest.fixture
def owner(server, r):
    r.execute_command("ACL SETUSER", "owner", "on", ">pw", "+@all", "~mine*", "&*")
    yield server.client(username="owner", password="pw")
    r.acl_deluser("owner")


def errors_of(server, requests):
    with closing(Wire(server)) as wire:
        return [str(wire(*map(bytes, request))) for request in requests]


def test_every_command_but_the_handshake_needs_authentication(start_server, samples):
    assert {command.name for command in samples if command.flags & flag.NO_AUTH} == HANDSHAKE
    requests = [[b"hello", b"3"]] + [
        # The shortest form, since a guest may send only ten words.
        samples[command][0][: max(abs(command.arity), command.name.count("|") + 1)]
        for command in samples
        if command.name not in HANDSHAKE and command.handler
    ]
    server = start_server("--requirepass", "pw")
    errors = zip(requests, errors_of(server, requests), strict=True)
    assert [(request, error) for request, error in errors if "NOAUTH" not in error] == []


def test_every_command_is_refused_to_a_user_without_it(server, r, owner, samples):
    r.execute_command("ACL SETUSER", "owner", "-@all", "allkeys")
    commands = [command for command in samples if command.name not in HANDSHAKE and command.handler]
    requests = [[b"AUTH", b"owner", b"pw"], *(samples[command][0] for command in commands)]
    _, *errors = errors_of(server, requests)
    for command, error in zip(commands, errors, strict=True):
        assert f"no permissions to run the '{command.name}' command" in error


def test_every_key_of_every_command_is_checked(server, owner, trespasses):
    requests = [[b"AUTH", b"owner", b"pw"], *(request for _, request in trespasses)]
    errors = list(zip(requests, errors_of(server, requests), strict=True))[1:]
    assert [pair for pair in errors if pair[1] != "-NOPERM No permissions to access a key"] == []


@pytest.mark.parametrize(
    "start", [["EVAL"], ["KEYDB.CRON", "mine:job", "SINGLE", 1]], ids=["script", "job"]
)
def test_undeclared_keys_are_checked_too(r, owner, trespasses, start):
    words = [word for _, request in trespasses for word in (len(request), *map(bytes, request))]
    owner.execute_command(*start, RELAY, 1, "mine:errors", *words)
    errors = wait_for(lambda: r.lrange("mine:errors", 0, -1), "the job to run")
    for (command, request), error in zip(trespasses, errors, strict=True):
        barred = command.flags & flag.NOSCRIPT
        wanted = b"not allowed from script" if barred else b"No permissions to access a key"
        assert wanted in error, request
    assert r.keys() == [b"mine:errors"]
    assert r.acl_log(1)[0]["context"] == "lua"


@pytest.mark.parametrize(
    "rules",
    [
        b"+@all ~mine &news",
        b"+@all -@write ~*",
        b"+@all %R~mine %W~theirs",
        b"+@all ~mine %R~*",
        b"+@read +select|0 ~theirs (+@write ~mine)",
        b"+@all ~* db=1",
    ],
)
def test_a_clearance_covers_nothing_that_the_rules_deny(samples, trespasses, rules):
    rights = Rights().changed(rules.split())
    calls = [(command, one) for command, requests in samples.items() for one in requests]
    calls += [*trespasses, (DECLARED["sort"], [b"sort", b"mine", b"BY", b"their*"])]
    calls = [(command, list(map(bytes, request))) for command, request in calls]
    clearance = rights.clearance()
    covered = [call for call in calls if clearance.covers(*call)]
    assert [call for call in covered if rights.denial(*call, 0)] == []
    assert bool(covered) == (b"db=" not in rules)
