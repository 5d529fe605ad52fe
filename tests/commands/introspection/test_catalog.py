import pytest

from keydbpy.engine.absent import why_absent
from tests.support.wire import Wire

# KeyDB lets these name a member as well as a key.
WIDER_THAN_IN_REDIS = {"ttl", "pttl", "persist"}

# Sent in order on one connection to each server. Their replies must be equal.
REQUESTS = """
HELLO 4; HELLO x; HELLO 2 AUTH a; HELLO 2 SETNAME; HELLO 2 AUTH a b; PING a b; RESET x
CLIENT; CLIENT nonsense; CLIENT GETNAME; CLIENT SETNAME é; CLIENT SETNAME me; CLIENT GETNAME
CLIENT SETINFO x y; CLIENT SETINFO lib-ver é; CLIENT LIST x; CLIENT LIST TYPE x; CLIENT LIST ID x
CLIENT LIST ID 999999; CLIENT LIST TYPE slave; CLIENT KILL 1.2.3.4:5; CLIENT KILL ID 0
CLIENT KILL ID 999999; CLIENT KILL TYPE x; CLIENT KILL a b; CLIENT KILL ID 999999 x
CLIENT KILL SKIPME x; CLIENT KILL USER nobody; CLIENT UNBLOCK x; CLIENT UNBLOCK 999999
CLIENT UNBLOCK 1 x; CLIENT UNBLOCK 1 error x; CLIENT PAUSE x; CLIENT PAUSE -1; CLIENT PAUSE 1 x
CLIENT PAUSE 1 all x; CLIENT PAUSE 9223372036854775807; CLIENT PAUSE 0; CLIENT UNPAUSE
CLIENT REPLY x; CLIENT NO-TOUCH x; CLIENT NO-EVICT x; CLIENT CACHING yes; CLIENT GETREDIR
CLIENT TRACKINGINFO; CLIENT TRACKING x; CLIENT TRACKING on x; CLIENT TRACKING on PREFIX
CLIENT TRACKING on PREFIX a; CLIENT TRACKING on REDIRECT 999999; CLIENT TRACKING on REDIRECT x
CLIENT TRACKING on BCAST OPTIN; CLIENT TRACKING on OPTIN OPTOUT; CLIENT TRACKING on OPTIN NOLOOP
CLIENT CACHING no; CLIENT CACHING x; CLIENT CACHING yes; CLIENT TRACKING on OPTOUT
CLIENT TRACKING on BCAST; CLIENT TRACKINGINFO; CLIENT TRACKING off
CLIENT TRACKING on BCAST PREFIX a PREFIX ab; CLIENT TRACKING on BCAST PREFIX b PREFIX a
CLIENT TRACKING on BCAST PREFIX bc; CLIENT TRACKINGINFO; CLIENT TRACKING off
COMMAND GETKEYS nonsense; COMMAND GETKEYS ping; COMMAND GETKEYS get; COMMAND GETKEYS spublish a b
COMMAND GETKEYS eval s 0; COMMAND GETKEYS eval s 2 a b c; COMMAND GETKEYS zunion 3 a b
COMMAND GETKEYS migrate h 1 a 0 5; COMMAND GETKEYS xread COUNT 1 STREAMS a b 0 0
COMMAND GETKEYS georadius a 0 0 1 m STORE b; COMMAND GETKEYSANDFLAGS sort a STORE b
COMMAND GETKEYSANDFLAGS set a b; COMMAND GETKEYSANDFLAGS set a b GET
COMMAND GETKEYSANDFLAGS bitfield a GET u8 0; COMMAND GETKEYSANDFLAGS bitfield a SET u8 0 1
COMMAND INFO get nonsense get|x; COMMAND DOCS nonsense; COMMAND LIST x
COMMAND LIST FILTERBY PATTERN GETR*; COMMAND LIST FILTERBY MODULE x; COMMAND LIST FILTERBY x y
SLOWLOG GET -2; SLOWLOG GET x; SLOWLOG GET 1 2; SLOWLOG GET 0; SLOWLOG RESET; LATENCY LATEST
LATENCY HISTORY x; LATENCY GRAPH x; LATENCY RESET; LATENCY HISTOGRAM nonsense
MEMORY USAGE missing; MEMORY USAGE k SAMPLES; MEMORY USAGE k SAMPLES -1; MEMORY USAGE k SAMPLES x
CLUSTER INFO; CLUSTER KEYSLOT a; CLUSTER KEYSLOT; CLUSTER HELP; CLUSTER x; READONLY; READWRITE
ASKING; MODULE LIST; LOLWUT VERSION x; INFO nonsense; INFO cluster modules
PUBSUB CHANNELS a b; PUBSUB NUMSUB a a; PUBSUB SHARDNUMSUB; PUBSUB NUMPAT; PUBLISH a b
UNSUBSCRIBE; PUNSUBSCRIBE a; SUNSUBSCRIBE; SUBSCRIBE a; SUBSCRIBE a; PSUBSCRIBE a; SSUBSCRIBE a
GET k; PING; PING x; SUNSUBSCRIBE; UNSUBSCRIBE; UNSUBSCRIBE; PUNSUBSCRIBE; GET k
SELECT 4294967296; SWAPDB 99 4294967296; SWAPDB 4294967296 x; SWAPDB 0 99
acl cat a b; FUNCTION FLUSH x; FUNCTION FLUSH a b; FUNCTION RESTORE a b; FUNCTION RESTORE a b c
MULTI; MONITOR; SSUBSCRIBE a; UNSUBSCRIBE a; EXEC
CONFIG SET notify-keyspace-events nmEKtg$; CONFIG GET notify-keyspace-events
CONFIG SET notify-keyspace-events EAm; CONFIG GET notify-keyspace-events
CONFIG GET latency-tracking-info-percentiles; CONFIG SET latency-tracking-info-percentiles 101
"""


@pytest.fixture
def redis_7_2(start_redis):
    server = start_redis()
    version = server.client().info("server")["redis_version"]
    if not version.startswith("7.2."):
        pytest.skip(f"the commands are those of Redis 7.2, not {version}")
    return server


def access(spec):
    flags = spec[spec.index("flags") + 1]
    return " ".join(sorted(set(flags) - {"+variable_flags", "+incomplete"}))


def table(server):
    """By name: arity, flags, first key, last key, step, categories and what it does to keys."""
    connection = Wire(server)
    tops = connection("COMMAND")
    connection.close()
    return {
        entry[0]: {
            "arity": entry[1],
            "flags": entry[2],
            "keys": entry[3:6],
            "categories": entry[6],
            "access": {access(spec) for spec in entry[8]} - {""},
        }
        for top in tops
        for entry in (top, *top[9])
    }


def test_every_command_of_redis_7_2_is_declared_as_it_is_there(server, redis_7_2):
    ours, theirs = table(server), table(redis_7_2)
    for name in WIDER_THAN_IN_REDIS:
        theirs[name]["arity"] = ":-2"
    # Its third argument may be empty, and is then no key for an ACL to refuse.
    theirs["migrate"]["keys"] = [":0"] * 3
    missing = sorted(name for name in theirs.keys() - ours.keys() if not why_absent(name))
    different = [
        f"{name}: {aspect} is {ours[name][aspect]}, not {value}"
        for name in sorted(theirs.keys() & ours.keys())
        for aspect, value in theirs[name].items()
        if ours[name][aspect] != value
    ]
    assert not missing and not different, "\n".join([" ".join(missing), *different])


@pytest.mark.parametrize("name", ["redis", "valkey", "redis8"])
def test_every_command_and_category_of_a_peer_is_here_or_left_out_on_purpose(
    r, wire, start_peer, name
):
    ours, theirs = wire(), start_peer(name).client(decode_responses=True)
    commands = {command.lower() for command in theirs.command_list()}
    absent = sorted(commands - set(ours("COMMAND LIST")))
    assert [each for each in absent if "on purpose" not in ours(*each.split("|"))] == []
    names = [*commands, *(f"@{category}" for category in theirs.acl_cat())]
    assert (
        ours("ACL", "SETUSER", "peer", *(sign + each for each in names for sign in "+-")) == "+OK"
    )
    r.acl_deluser("peer")


def test_the_newer_commands_have_the_arity_and_categories_of_their_peer(server, start_peer):
    ours = table(server)
    older = table(start_peer("redis"))
    newer = table(start_peer("redis8")) | table(start_peer("valkey"))
    different = [
        (name, aspect, newer[name][aspect])
        for name in sorted((newer.keys() & ours.keys()) - older.keys())
        for aspect in ("arity", "categories")
        if ours[name][aspect] != newer[name][aspect] and not name.startswith("cluster|")
    ]
    assert different == []


@pytest.mark.parametrize("protocol", [2, 3])
def test_connection_and_server_commands_answer_as_redis_does(wire, configure, redis_7_2, protocol):
    configure("notify-keyspace-events", "")
    ours, theirs = wire(protocol), Wire(redis_7_2, protocol)
    ours("LATENCY RESET")
    requests = REQUESTS.strip().replace("\n", "; ").split("; ")
    replies = [(request, ours(request), theirs(request)) for request in requests]
    theirs.close()
    different = [str(reply) for reply in replies if reply[1] != reply[2]]
    assert not different, "\n".join(different)


def test_every_command_has_a_summary_and_a_syntax_that_parses(server):
    client = server.client(protocol=3)
    connection = client.connection_pool.get_connection()
    connection.send_command("COMMAND", "DOCS")
    docs = connection.read_response()
    assert len(docs) == client.command_count()
    assert all(entry[b"summary"].endswith(b".") for entry in docs.values())
    assert docs[b"get"][b"arguments"] == [
        {b"name": b"key", b"type": b"key", b"display_text": b"key"}
    ]


def test_every_container_has_help_that_names_each_subcommand(wire):
    client = wire()
    names = [name.upper().split("|") for name in client("COMMAND LIST") if "|" in name]
    helps = {top: client(top, "HELP") for top in {top for top, _ in names}}
    assert len(helps) > 10
    for top, word in names:
        if top != "CLUSTER":
            assert f"+{word}" in [line.split()[0] for line in helps[top]], (top, word)
