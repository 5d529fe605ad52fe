from tests.support.transcripts import check


def test_set_obeys_its_options(server):
    check(
        server,
        """
        SET k 1 XX -> nil
        SET k 1 nx get -> nil
        SET k 2 NX GET -> 1
        SET k 3 EXAT 4000000000 -> OK
        SET k 4 KEEPTTL GET -> 3
        EXPIRETIME k -> 4000000000
        SET k 5 -> OK
        TTL k -> -1
        SET k 6 NX XX -> ! syntax error
        SET k 6 EX 1 KEEPTTL -> ! syntax error
        SET k 6 EX 0 -> ! invalid expire time in 'set' command
        SETEX k 9223372036854775807 6 -> ! invalid expire time in 'setex' command
        RPUSH l a -> 1
        SET l 1 GET -> ! WRONGTYPE
        MGET k l missing -> [5 nil nil]
        MSET a 1 b -> ! wrong number of arguments for 'mset'
        MSETNX a 1 k 1 -> 0
        KEYDB.MEXISTS a k l -> [0 1 1]
        """,
    )


def test_a_string_is_edited_in_place_and_keeps_its_deadline(server):
    check(
        server,
        """
        SET k ab EXAT 4000000000 -> OK
        APPEND k cd -> 4
        SETRANGE k 6 x -> 7
        COPY k copy -> 1
        SETRANGE k 1 YZ -> 7
        MGET k copy -> [aYZd__x abcd__x]
        EXPIRETIME k -> 4000000000
        GETRANGE k -4 9223372036854775807 -> d__x
        GETRANGE k -1 -5 -> ''
        SETRANGE k 536870912 x -> ! string exceeds maximum allowed size
        SETRANGE missing 5 '' -> 0
        SETRANGE k -1 x -> ! offset is out of range
        STRLEN k -> 7
        EXISTS missing -> 0
        """,
    )


def test_counters_stay_within_64_bits(server):
    check(
        server,
        """
        APPEND n 922337203685477580 -> 18
        APPEND n 6 -> 19
        INCR n -> 9223372036854775807
        INCR n -> ! increment or decrement would overflow
        DECRBY n -9223372036854775808 -> ! decrement would overflow
        SET n 01 -> OK
        INCR n -> ! value is not an integer
        INCRBYFLOAT f 0.1 -> 0.1
        INCRBYFLOAT f 0.2 -> 0.3
        INCRBYFLOAT f inf -> ! increment would produce NaN or Infinity
        INCRBYFLOAT f nan -> ! value is not a valid float
        """,
    )


def test_lcs_reports_the_subsequence_or_its_runs(server, r):
    r.mset({"a": "scheduler", "b": "shed-ruler", "long": "x" * 20_000, "huge": "x" * (2**20 + 1)})
    check(
        server,
        """
        LCS a b -> sheduler
        LCS a missing LEN -> 0
        LCS a b IDX MINMATCHLEN 2 WITHMATCHLEN -> [matches [[[5 8] [6 9] 4] [[2 4] [1 3] 3]] len 8]
        LCS a b IDX LEN -> ! If you want both
        LCS long long -> ! Insufficient memory
        LCS a huge -> ! String too long for LCS
        """,
    )
