import pytest

from tests.support.servers import wait_for
from tests.support.wire import Wire

FIELDS_OF_REDIS_7_2 = (
    "id addr laddr fd name age idle flags db sub psub ssub multi qbuf qbuf-free argv-mem multi-mem "
    "rbs rbp obl oll omem tot-mem events cmd user redir resp lib-name lib-ver"
)


def fields(line):
    return dict(field.split("=", 1) for field in line.removeprefix("txt:").split())


def blocked(wire, r):
    client = wire()
    client_id = client("CLIENT ID")[1:]
    client.send("BLPOP nothing 0")
    wait_for(lambda: r.client_list(client_id=[client_id])[0]["flags"] == "b")
    return client, client_id


def test_hello_3_in_lower_case_first_thing_gives_a_map(server):
    connection = server.socket()
    connection.sendall(b"hello 3\r\n")
    assert connection.recv(4) == b"%7\r\n"


def test_hello_logs_in_and_names_the_connection_or_changes_nothing(wire, r):
    r.execute_command("ACL", "SETUSER", "guest", "on", ">pw", "+@all")
    try:
        client = wire()
        assert client("HELLO 3 AUTH guest wrong SETNAME me").startswith("-WRONGPASS")
        described = fields(client("CLIENT INFO"))
        assert (described["user"], described["name"], described["resp"]) == ("default", "", "2")
        client("HELLO 3 AUTH guest pw SETNAME me")
        described = fields(client("CLIENT INFO"))
        assert (described["user"], described["name"], described["resp"]) == ("guest", "me", "3")
        assert r.client_kill_filter(user="guest") == 1
    finally:
        r.acl_deluser("guest")


def test_the_connection_goes_on_after_setinfo_and_an_unknown_subcommand(wire):
    client = wire()
    assert client("CLIENT SETINFO LIB-NAME mine") == "+OK"
    assert client("CLIENT MAINT_NOTIFICATIONS on").startswith("-ERR unknown subcommand")
    assert fields(client("CLIENT INFO"))["lib-name"] == "mine"


def test_client_list_has_the_fields_of_redis_7_2(wire):
    client = wire(3)
    client_id = client("CLIENT ID")[1:]
    for request in ("CLIENT SETNAME me", "SELECT 2", "SUBSCRIBE c", "MULTI", "PING"):
        client(request)
    described = fields(wire()(f"CLIENT LIST ID {client_id}"))
    assert " ".join(described) == FIELDS_OF_REDIS_7_2
    expected = {"name": "me", "db": "2", "sub": "1", "multi": "1", "flags": "Px", "cmd": "ping"}
    assert described.items() >= expected.items()
    assert described["addr"] == "{}:{}".format(*client.socket.getsockname())


def test_reset_undoes_every_state_of_a_connection(wire):
    client = wire()
    before = fields(client("CLIENT INFO"))
    for request in (
        "HELLO 3 SETNAME me", "SELECT 2", "CLIENT TRACKING on", "CLIENT NO-TOUCH on",
        "CLIENT NO-EVICT on", "SUBSCRIBE c", "MULTI",
    ):  # fmt: skip
        client(request)
    assert client("RESET") == "+RESET"
    after = fields(client("CLIENT INFO"))
    for name in ("name", "db", "flags", "sub", "multi", "redir", "resp"):
        assert after[name] == before[name]


def test_kill_closes_only_the_connections_that_match(wire):
    killer, subscriber, bystander = wire(), wire(), wire()
    subscriber("SUBSCRIBE c")
    address = "{}:{}".format(*bystander.socket.getsockname())
    assert killer(f"CLIENT KILL TYPE pubsub ADDR {address}") == ":0"
    assert killer("CLIENT KILL TYPE pubsub") != ":0"
    with pytest.raises(EOFError):
        subscriber.read()
    assert bystander("PING") == "+PONG"


def test_a_client_that_kills_itself_gets_the_reply_first(wire):
    client = wire()
    client_id = client("CLIENT ID")[1:]
    assert client(f"CLIENT KILL ID {client_id}") == ":0"
    assert client(f"CLIENT KILL ID {client_id} SKIPME no") == ":1"
    with pytest.raises(EOFError):
        client.read()


def test_unblock_gives_a_timeout_or_an_error_once(wire, r):
    client, client_id = blocked(wire, r)
    assert r.client_unblock(client_id)
    assert client.read() is None
    assert not r.client_unblock(client_id)
    client, client_id = blocked(wire, r)
    assert r.client_unblock(client_id, error=True)
    assert client.read().startswith("-UNBLOCKED")


def test_replies_can_be_skipped_and_turned_off(wire):
    client = wire()
    for request in ("CLIENT REPLY SKIP", "ECHO 1", "ECHO 2", "CLIENT REPLY OFF", "ECHO 3"):
        client.send(request)
    assert client.until("CLIENT REPLY ON") == ["2", "+OK"]


def test_debug_is_closed_unless_it_is_enabled(wire, start_server):
    assert wire()("DEBUG SLEEP 0").startswith("-ERR DEBUG command not allowed")
    client = Wire(start_server("--enable-debug-command", "local", "--server-threads", 1), 3)
    assert client("DEBUG SLEEP 0") == "+OK"
    assert client("DEBUG SLEEP -1").startswith("-ERR the time")
    assert client("DEBUG PROTOCOL true") == "#t"
    client("DEBUG SET-ACTIVE-EXPIRE 0")
    assert client("CONFIG GET active-expire-enabled")[1] == "no"
    client.close()
