import pytest
from redis import AuthenticationError, ConnectionError, ResponseError
from redis.exceptions import NoPermissionError

from keydbpy.acl.users import Users
from keydbpy.commands import declare_all
from keydbpy.config.config import Config
from keydbpy.config.loading import load_arguments
from keydbpy.engine.engine import Engine
from shards.clock import Clock
from tests.support.servers import wait_for


@pytest.fixture
def user(server, r):
    """Gives a client of the user `u`, who has these rules."""

    def make(rules):
        r.execute_command("ACL SETUSER", "u", "reset", "on", ">secret", *rules.split())
        return server.client(
            protocol=2, username="u", password="secret", single_connection_client=True
        )

    r.acl_log_reset()
    yield make
    r.acl_deluser("u")


def dry_run(r, request):
    return r.execute_command("ACL", "DRYRUN", "u", *request.split())


def test_requirepass_locks_out_new_clients_until_they_give_it(start_server):
    server = start_server("--requirepass", "s3 cret")
    with pytest.raises(AuthenticationError):
        server.client(protocol=2).get("k")
    with pytest.raises(AuthenticationError):
        server.client(protocol=2, password="s3").get("k")
    wait_for(lambda: "Ready to accept" in server.log())
    admin = server.client(protocol=2, password="s3 cret")
    waiting = server.socket()
    waiting.sendall(b"GET k\r\n")
    assert waiting.recv(100).startswith(b"-NOAUTH")
    admin.config_set("requirepass", "")
    waiting.sendall(b"GET k\r\n")
    assert waiting.recv(100) == b"$-1\r\n"
    assert "cret" not in server.log()


def test_a_user_reaches_only_its_commands_and_keys(r, user):
    client = user("+get +set ~a* %R~read %W~write")
    assert client.set("a1", 1)
    assert client.set("write", 1)
    assert client.get("read") is None
    for request in ("GET b", "SET read 1", "GET write"):
        with pytest.raises(NoPermissionError, match=r"^No permissions to access a key"):
            client.execute_command(*request.split())
    with pytest.raises(NoPermissionError, match="User u has no permissions to run the 'echo'"):
        client.echo("x")
    assert r.get("write") == b"1"


@pytest.mark.parametrize(
    ("request_", "allowed"),
    [
        ("SET write 2 GET", False),
        ("STRLEN write", True),
        ("BITFIELD read GET u8 0", True),
        ("BITFIELD read SET u8 0 1", False),
        ("COPY read write", True),
        ("COPY write read", False),
        ("SORT read BY nosort STORE write", True),
        ("SORT read STORE write STORE read", False),
        ("SORT read BY read*", False),
        ("SORT_RO read LIMIT 0 1 GET *", False),
        ("PUBLISH news.uk hello", True),
        ("SPUBLISH news.uk hello", True),
        ("SSUBSCRIBE news.uk other", False),
        ("PSUBSCRIBE news.*", True),
        ("PSUBSCRIBE news.u*", False),
        ("UNSUBSCRIBE other", True),
    ],
)
def test_the_rights_that_a_call_needs_follow_from_its_arguments(r, user, request_, allowed):
    user("+@all %R~read* %W~write &news.*")
    assert (dry_run(r, request_) == b"OK") == allowed


def test_a_subscriber_is_closed_when_it_loses_its_channel(r, user):
    subscriber = user("+@all &a &b").pubsub()
    subscriber.subscribe("a")
    subscriber.get_message(timeout=60)
    r.execute_command("ACL SETUSER", "u", "resetchannels", "&a")
    assert r.publish("a", "still") == 1
    assert subscriber.get_message(timeout=60)["data"] == b"still"
    r.execute_command("ACL SETUSER", "u", "resetchannels", "&b")
    with pytest.raises(ConnectionError):
        subscriber.get_message(timeout=60)


def test_reset_takes_a_connection_back_to_before_it_logged_in(start_server):
    client = start_server("--requirepass", "pw").socket()
    client.sendall(b"AUTH pw\r\nRESET\r\nGET k\r\nQUIT\r\n")
    assert client.makefile("rb").read().split(b"\r\n")[:3] == [
        b"+OK",
        b"+RESET",
        b"-NOAUTH Authentication required.",
    ]


@pytest.mark.parametrize(
    ("address", "flags", "admitted"),
    [
        ("192.0.2.1:5", [], False),
        ("[2001:db8::1]:5", [], False),
        ("192.0.2.1:5", ["--requirepass", "pw"], True),
        ("192.0.2.1:5", ["--protected-mode", "no"], True),
        ("127.0.0.1:5", [], True),
        ("[::1]:5", [], True),
        ("/run/keydbpy.sock:0", [], True),
    ],
)
def test_protected_mode_keeps_other_machines_from_an_open_server(address, flags, admitted):
    declare_all()
    config = Config()
    load_arguments(config, ["--server-threads", "1", *flags])
    engine = Engine(config, Clock())
    users, client = Users(engine, lambda client: b""), engine.clients.new()
    client.address = address
    refusal = users.greet(client)
    assert refusal is None if admitted else refusal.text.startswith(b"DENIED")


def test_one_selector_must_allow_the_whole_call(r, user):
    user("+watch ~a (+watch ~b) (+select|0 +config|get)")
    assert dry_run(r, "WATCH a") == dry_run(r, "WATCH b") == b"OK"
    assert dry_run(r, "WATCH a b") == b"User u has no permissions to access the 'b' key"
    assert dry_run(r, "SELECT 0") == dry_run(r, "CONFIG GET x") == b"OK"
    assert b"'select' command" in dry_run(r, "SELECT 1")
    assert b"'config|set' command" in dry_run(r, "CONFIG SET a b")


def test_a_bad_rule_leaves_the_user_as_it_was(r, user):
    user("+get")
    before = r.acl_list()
    with pytest.raises(ResponseError, match=r"modifier '\+nonsense': Unknown command"):
        r.execute_command("ACL SETUSER", "u", "+set", "~*", "nopass", "+nonsense")
    assert r.acl_list() == before


def test_rights_that_go_while_a_transaction_is_open_are_gone_at_exec(r, user):
    client = user("+@all ~*")
    client.execute_command("MULTI")
    client.execute_command("SET", "k", 1)
    r.execute_command("ACL SETUSER", "u", "-set")
    assert "ACLs rules changed" in str(client.execute_command("EXEC")[0])
    assert r.get("k") is None
    assert r.acl_log()[0]["context"] == "multi"


def test_deleting_a_user_closes_its_connections(r, user):
    client = user("+@all ~*")
    assert r.acl_deluser("u", "nobody") == 1
    with pytest.raises(ConnectionError):
        client.ping()


def test_a_user_that_is_off_cannot_log_in(server, r, user):
    client = user("+@all")
    r.execute_command("ACL SETUSER", "u", "off")
    assert client.ping()
    with pytest.raises(AuthenticationError):
        server.client(protocol=2, username="u", password="secret").ping()


def test_the_log_counts_like_refusals_together_and_holds_no_password(server, r, user):
    client = user("+get")
    r.acl_log_reset()
    for key in ("a", "b", "a"):
        with pytest.raises(NoPermissionError):
            client.get(key)
    with pytest.raises(AuthenticationError):
        client.auth("guess", "u")
    entries = r.acl_log()
    assert [(entry["reason"], entry["object"], entry["count"]) for entry in entries] == [
        ("auth", "AUTH", 1),
        ("key", "a", 2),
        ("key", "b", 1),
    ]
    assert "guess" not in str(entries)


def test_the_acl_file_is_saved_and_loaded_whole_or_not_at_all(start_server, tmp_path):
    path = tmp_path / "users.acl"
    path.write_bytes(b"\xef\xbb\xbf# ours\r\n\r\nUSER a ON >pw ~x +GET (+set ~y)\r\n")
    server = start_server("--aclfile", path, "--requirepass", "root")
    wait_for(lambda: "Ready to accept" in server.log())
    r = server.client(protocol=2, password="root")
    assert server.client(protocol=2, username="a", password="pw").set("y", 1)
    r.acl_setuser("b", enabled=True)
    listed = r.acl_list()
    r.acl_save()
    r.acl_deluser("a", "b")
    r.acl_load()
    assert r.acl_list() == listed
    path.write_text("user c on\nuser d >two words\n")
    with pytest.raises(ResponseError, match="line 2: bad ACL rule: Syntax error"):
        r.acl_load()
    assert r.acl_list() == listed
