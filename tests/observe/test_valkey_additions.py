import pytest
from redis import ResponseError

from tests.support.servers import wait_for
from tests.support.wire import Wire

# Each is asked of this server and of Valkey, by `asker` with `ann` and `bob` connected too.
FILTERS = """
NAME ann; NOT-NAME ann; NAME ann NAME bob; DB 3; NOT-DB 3; DB 99; NOT-DB x; LIB-NAME lib; LIB-VER 2
NOT-LIB-NAME lib; NOT-LIB-VER 2; FLAGS T; FLAGS N; NOT-FLAGS N; FLAGS Tx; FLAGS ?; NOT-FLAGS ?
CAPA r; NOT-CAPA r; CAPA z; IP 127.0.0.1; IP 127.0.0; NOT-IP 127.0.0.1; TYPE primary
NOT-TYPE normal; USER default SKIPME yes; NOT-USER default; NOT-USER nobody; MAXAGE 9999; MAXAGE 0
IDLE 9999; IDLE x; NOT-IDLE 1; ID {ann} {bob} DB 3; NOT-ID {ann} {bob}; NOT-ID 0; NAME; NOT-ADDR x
"""


def chosen(connect):
    people = {name: connect() for name in ("asker", "ann", "bob")}
    ids = {name: wire("CLIENT ID")[1:] for name, wire in people.items()}
    for name, wire in people.items():
        wire("CLIENT", "SETNAME", name)
    for request in ("SELECT 3", "CLIENT SETINFO lib-name lib", "CLIENT NO-TOUCH on"):
        people["ann"](request)
    for request in ("CLIENT SETINFO lib-ver 2", "CLIENT CAPA unheard-of redirect"):
        people["bob"](request)
    found = []
    for words in FILTERS.strip().replace("\n", "; ").split("; "):
        reply = people["asker"](f"CLIENT LIST {words.format(**ids)}")
        names = [name for name in people if f" name={name} " in reply]
        found.append((words, reply if reply.startswith("-") else names))
    found.append(people["asker"](f"CLIENT KILL ID {' '.join(ids.values())} NOT-NAME bob"))
    for wire in people.values():
        wire.close()
    return found


def test_filters_choose_the_clients_that_valkey_s_do(server, start_peer):
    valkey = start_peer("valkey")
    assert chosen(lambda: Wire(server)) == chosen(lambda: Wire(valkey))


def test_large_requests_and_replies_are_logged_with_their_sizes(r, wire, configure):
    configure("commandlog-request-larger-than", 1000)
    configure("commandlog-reply-larger-than", 1008)
    ours = wire()
    for log in ("large-request", "large-reply"):
        ours("COMMANDLOG", "RESET", log)
    pipeline = r.pipeline(transaction=False)
    pipeline.ping().set("k", "x" * 1000).get("k").getrange("k", 1, -1).execute()
    ours("AUTH", "p" * 1000)
    requests, replies = (
        r.execute_command("COMMANDLOG GET -1", log) for log in ("large-request", "large-reply")
    )
    assert [(entry[2], entry[3][:2]) for entry in requests] == [
        (1023, [b"AUTH", b"(redacted)"]),
        (1029, [b"SET", b"k"]),
    ]
    assert [(entry[2], entry[3]) for entry in replies] == [(1009, [b"GET", b"k"])]


def test_a_large_request_that_has_to_wait_is_logged(r, configure):
    configure("commandlog-request-larger-than", 1000)
    r.execute_command("COMMANDLOG RESET large-request")
    pipeline = r.pipeline(transaction=False)
    pipeline.execute_command("CLIENT PAUSE", 50, "WRITE").set("k", "x" * 1000).ping().execute()
    assert r.execute_command("COMMANDLOG LEN large-request") == 1


def test_a_request_that_arrives_in_many_reads_is_logged_by_default(r):
    r.execute_command("COMMANDLOG RESET large-request")
    r.rpush("list", *["x" * 100] * 11_000)
    r.ping()
    assert r.execute_command("COMMANDLOG LEN large-request") == 1


def test_a_replica_redirects_only_the_clients_that_ask_for_it(server, start_server):
    replica = start_server("--server-threads", 1, "--replicaof", "127.0.0.1", server.port)
    plain, ours = replica.client(), Wire(replica)
    wait_for(lambda: plain.info("replication")["master_link_status"] == "up")
    redirect = f"-REDIRECT 127.0.0.1:{server.port}"
    requests = ["CLIENT CAPA redirect", "GET k", "PING", "READONLY", "GET k", "SET k v"]
    assert list(map(ours, requests)) == ["+OK", redirect, "+PONG", "+OK", None, redirect]
    assert list(map(ours, ["READWRITE", "GET k"])) == ["+OK", redirect]
    assert plain.get("k") is None
    plain.replicaof("NO", "ONE")
    assert ours("SET k v") == "+OK"
    ours.close()


def test_in_import_mode_only_the_source_sees_what_has_expired(r, wire, configure):
    source = wire()
    assert source("CLIENT IMPORT-SOURCE on") == "-ERR Server is not in import mode"
    configure("import-mode", "yes")
    assert source("CLIENT IMPORT-SOURCE on") == "+OK"
    for request in ("SET k 1", "PEXPIREAT k 1", "HSETEX h PXAT 1 FIELDS 1 f 1"):
        source(request)
    assert (r.get("k"), r.hget("h", "f")) == (None, None)
    assert (source("INCR k"), source("HINCRBY h f 1")) == (":2", ":2")
    configure("import-mode", "no")
    assert source("EXISTS k h") == ":0"


def test_the_server_names_a_zone_and_a_valkey_version_only_if_told_to(r, wire, configure):
    assert not {"valkey_version", "availability_zone"} & r.info("server").keys()
    configure("availability-zone", "north")
    configure("valkey-version", "9.1.0")
    info = r.info("server")
    assert (info["valkey_version"], info["availability_zone"]) == ("9.1.0", "north")
    assert wire()("HELLO")[-2:] == ["availability_zone", "north"]
    for name, value in (("valkey-version", "nine"), ("availability-zone", "a\r\nb")):
        with pytest.raises(ResponseError, match="must be"):
            r.config_set(name, value)


def test_info_counts_the_keys_whose_members_have_deadlines(r):
    r.execute_command("HSETEX h EX 100 FIELDS 1 f v")
    assert r.info("keyspace")["db0"]["keys_with_volatile_items"] == 1
