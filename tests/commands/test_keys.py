import pytest

from tests.support.transcripts import check


def test_a_key_takes_its_deadline_wherever_it_goes(server):
    check(
        server,
        """
        SET a 1 EXAT 4000000000 -> OK
        SET b 2 -> OK
        RENAMENX a b -> 0
        RENAME a c -> OK
        RENAME a c -> ! no such key
        COPY c d DB 1 -> 1
        COPY c c -> ! source and destination objects are the same
        COPY c d DB 99 -> ! DB index is out of range
        MOVE c 1 -> 1
        SELECT 1 -> OK
        EXPIRETIME c -> 4000000000
        EXPIRETIME d -> 4000000000
        SET b 3 -> OK
        MOVE b 0 -> 0
        RENAME b c -> OK
        TTL c -> -1
        DEL c d c missing -> 2
        """,
    )


def test_expire_obeys_its_conditions(server):
    check(
        server,
        """
        SET k v -> OK
        EXPIREAT k 4000000000 GT -> 0
        EXPIREAT k 4000000000 XX LT -> 0
        EXPIREAT k 4000000000 LT -> 1
        EXPIREAT k 4000000001 NX -> 0
        PEXPIREAT k 4000000000500 GT -> 1
        EXPIRETIME k -> 4000000001
        EXPIRE k 1 NX GT -> ! NX and XX, GT or LT
        EXPIRE k 1 soon -> ! Unsupported option soon
        PEXPIRE k 9223372036854775807 -> ! invalid expire time in 'pexpire' command
        EXPIRE k -1 -> 1
        TTL k -> -2
        """,
    )


@pytest.mark.parametrize(
    "make, change, read",
    [
        ("RPUSH k a", "RPUSH k b", "LLEN"),
        ("SADD k a", "SADD k b", "SCARD"),
        ("HSET k a 1", "HSET k b 1", "HLEN"),
        ("ZADD k 1 a", "ZADD k 1 b", "ZCARD"),
    ],
)
def test_a_copy_shares_nothing_with_its_source(server, make, change, read):
    check(server, f"{make} -> 1\nCOPY k copy -> 1")
    server.client().execute_command(*change.split())
    check(server, f"{read} k -> 2\n{read} copy -> 1")


def test_randomkey_reaches_every_key(r):
    assert r.randomkey() is None
    r.mset(dict.fromkeys("abcde", 1))
    assert {r.randomkey() for _ in range(150)} == {b"a", b"b", b"c", b"d", b"e"}
