import pytest
from redis import ResponseError

from tests.support.wire import Wire

# Sent in order by a user of databases 0 and 2, to this server and to Valkey.
REQUESTS = """
SET k v; SELECT 1; SELECT 2; SET k v; SELECT x; MOVE k 1; MOVE k 0; COPY k c DB 1
COPY k c REPLACE DB 0; SWAPDB 0 1; SWAPDB 2 0; FLUSHALL; FLUSHDB; DBSIZE; SELECT 0
MULTI; SELECT 1; EXEC; MULTI; SELECT 2; SET k w; EXEC; ACL DRYRUN kept SELECT 3
ACL SETUSER kept db=1; GET k; KEYS *; DBSIZE; PING; PUBLISH a b; EVAL return(1) 0; WATCH k
MULTI; SELECT 1; SET k 1; GET k; EXEC; ACL SETUSER kept db=3; MULTI; GET k; EXEC
ACL SETUSER kept resetdbs; SELECT 0; ACL SETUSER kept (~a* +get db=1); GET a; GET k; SET a 1
ACL SETUSER kept alldbs; FLUSHALL; ACL SETUSER kept db=; ACL SETUSER kept db=1,
ACL SETUSER kept db=a
ACL SETUSER kept db=-1; ACL SETUSER kept db=2147483648; ACL SETUSER kept DB=+1,01,99
"""


@pytest.fixture
def kept(r, wire):
    """Logs a connection in as a user with these rules."""

    def log_in(*rules, connection=None):
        connection = connection or wire()
        connection("ACL", "SETUSER", "kept", "on", ">pw", "+@all", "~*", "&*", *rules)
        connection("AUTH kept pw")
        return connection

    yield log_in
    r.acl_deluser("kept")


def test_database_rules_act_as_on_valkey(kept, start_peer):
    theirs = kept("db=2,0", connection=Wire(start_peer("valkey")))
    ours = kept("db=2,0")
    requests = REQUESTS.strip().replace("\n", "; ").split("; ")
    replies = [(request, ours(request), theirs(request)) for request in requests]
    theirs.close()
    assert [reply for reply in replies if reply[1] != reply[2]] == []


@pytest.mark.parametrize(
    "rule, shown", [("db=3,1", " db=1,3"), ("resetdbs", " resetdbs"), ("alldbs", "")]
)
def test_a_database_rule_is_listed_as_it_can_be_given_again(kept, r, rule, shown):
    kept("db=5", rule)
    assert any(line.endswith(f"&*{shown} +@all") for line in r.acl_list() if " kept " in line)


def test_a_script_cannot_leave_the_user_s_databases(kept, r):
    ours = kept("db=0")
    assert "access database" in ours("EVAL", "redis.call('select', 1)", 0)
    assert ours("EVAL", "return redis.acl_check_cmd('select', 1)", 0) is None
    assert [r.acl_log(1)[0][field] for field in ("reason", "object")] == ["database", "1"]
    assert r.info("stats")["acl_access_denied_db"] > 0


def test_jobs_in_another_database_can_be_neither_seen_nor_made(kept):
    ours = kept("db=1")
    for request in ("JOB LIST 0", "JOB INFO j", "JOB SET j EVERY 1000 EVAL return 0"):
        assert ours(request) == "-NOPERM No permissions to access database"
    assert (ours("SELECT 1"), ours("JOB REWIND")[:7]) == ("+OK", "-NOPERM")


def test_a_key_rule_may_leave_out_its_empty_pattern(kept):
    ours = kept("resetkeys", "%R")
    assert (ours("GET", ""), ours("GET k")[:7], ours("SET", "", 1)[:7]) == (None, *["-NOPERM"] * 2)


def test_a_no_break_space_in_an_acl_file_is_named(start_server, tmp_path):
    path = tmp_path / "users.acl"
    path.write_text("")
    client = start_server("--aclfile", path, "--server-threads", 1).client()
    path.write_text("user\u00a0ann on\n", encoding="utf-8")
    with pytest.raises(ResponseError, match="in place of a space"):
        client.acl_load()


def test_users_as_peers_write_them_start_the_server(start_server, tmp_path):
    (tmp_path / "users.acl").write_text(
        "user default on nopass sanitize-payload ~* &* alldbs +@all\n"
        "user a on >x ~* +@all -pfdebug -pfselftest -hotkeys|get -bf.add -@array -@replication\n"
    )
    server = start_server("--aclfile", tmp_path / "users.acl")
    assert server.client(username="a", password="x").set("k", "v")
    assert "-pfdebug -pfselftest -hotkeys|get" in server.client().acl_list()[0]
