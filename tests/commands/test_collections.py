from tests.support.transcripts import check


def test_lists_are_read_and_edited_from_either_end(server):
    check(
        server,
        """
        RPUSH l a b c a b -> 5
        LPUSH l y z -> 7
        LRANGE l -100 2 -> [z y a]
        LRANGE l 5 2 -> []
        LPOS l a RANK -1 -> 5
        LPOS l b COUNT 0 MAXLEN 4 -> [3]
        LPOS l a RANK 0 -> ! RANK can't be zero
        LINSERT l AFTER c x -> 8
        LSET l -1 B -> OK
        LSET l 8 B -> ! index out of range
        LREM l -1 a -> 1
        LTRIM l 1 -1 -> OK
        LMOVE l l LEFT RIGHT -> y
        LRANGE l 0 -1 -> [a b c x B y]
        SET s v -> OK
        RPOPLPUSH l s -> ! WRONGTYPE
        LMPOP 2 missing l RIGHT COUNT 2 -> [l [y B]]
        LPOP l 9 -> [a b c x]
        EXISTS l -> 0
        """,
    )


def test_missing_lists_give_each_commands_own_kind_of_nothing(server):
    connection = server.socket()
    connection.sendall(b"BLPOP no 0.001\r\nLPOP no 2\r\nLRANGE no 0 -1\r\nLPOP no\r\n")
    replies = connection.makefile("rb")
    assert [replies.readline() for _ in range(4)] == [b"*-1\r\n", b"*-1\r\n", b"*0\r\n", b"$-1\r\n"]


def test_a_hash_keeps_its_fields_in_order_of_insertion(server):
    check(
        server,
        """
        HSET h c 1 a 2 b 3 d 4 -> 4
        HDEL h c missing -> 1
        HINCRBY h a 5 -> 7
        HGETALL h -> [a 7 b 3 d 4]
        HVALS h -> [7 3 4]
        HSCAN h 0 COUNT 1 MATCH [ad] -> [0 [a 7 d 4]]
        HSET h a 1 b -> ! wrong number of arguments for 'hset'
        KEYDB.HRENAME h a b -> 1
        HGETALL h -> [b 7 d 4]
        KEYDB.HRENAME h a b -> ! hash key doesn't exist
        KEYDB.HRENAME missing a b -> nil
        HSET h d x -> 0
        HINCRBYFLOAT h d 1 -> ! hash value is not a float
        """,
    )


def test_sets_combine_and_small_integers_list_in_order(server):
    check(
        server,
        """
        SADD a 10 -3 2 2 -> 3
        SADD b 2 10 7 -> 3
        SMEMBERS a -> [-3 2 10]
        SUNION a b missing -> [-3 2 7 10]
        SINTER a b -> [2 10]
        SDIFF a b -> [-3]
        SINTERCARD 2 a b LIMIT 1 -> 1
        SET s v EX 100 -> OK
        SINTER missing s -> ! WRONGTYPE
        SDIFFSTORE s b a -> 1
        TTL s -> -1
        SMOVE s a 7 -> 1
        SMISMEMBER a 7 8 -> [1 0]
        EXISTS s -> 0
        """,
    )


def test_random_picks_reach_every_member_and_are_bounded(server, r):
    members = {b"%d" % number for number in range(20)}
    r.sadd("set", *members)
    assert set(r.srandmember("set", -2000)) == members
    assert len(set(r.srandmember("set", 19))) == 19
    assert {r.spop("set") for _ in members} == members
    r.hset("hash", "field", "v" * 1000)
    r.zadd("zset", {"m" * 1000: 1})
    check(
        server,
        """
        HRANDFIELD hash -2 -> [field field]
        HRANDFIELD hash -1000001 -> ! value is out of range, a negative count
        HRANDFIELD hash -600000 WITHVALUES -> ! value is out of range, the reply would exceed
        ZRANDMEMBER zset -600000 -> ! value is out of range, the reply would exceed
        SRANDMEMBER missing -1000001 -> []
        """,
    )


def test_zadd_obeys_its_options(server):
    check(
        server,
        """
        ZADD z 1 a 7365397708800001 b -0 c -> 3
        ZMSCORE z b c missing -> [7365397708800001 0 nil]
        ZADD z GT CH 0 a 5 c 1 d -> 2
        ZADD z NX INCR 1 a -> nil
        ZADD z 2 a nan b -> ! value is not a valid float
        ZADD z NX LT 1 a -> ! GT, LT, and/or NX
        ZINCRBY z NX a -> ! syntax error
        ZINCRBY z x a -> ! value is not a valid float
        ZINCRBY z inf a -> inf
        ZINCRBY z -inf a -> ! resulting score is not a number
        ZREVRANK z a WITHSCORE -> [0 inf]
        ZPOPMIN z 2 -> [d 1 c 5]
        ZMPOP 1 z MAX -> [z [[a inf]]]
        """,
    )


def test_ranges_go_by_rank_score_or_name(server):
    check(
        server,
        """
        ZADD z 1 a 2 b 2 c 3 d -> 4
        ZRANGE z 0 1 REV WITHSCORES -> [d 3 c 2]
        ZRANGE z +inf (1 BYSCORE REV LIMIT 1 5 -> [c b]
        ZRANGEBYSCORE z 1 1e999 LIMIT -1 5 -> []
        ZCOUNT z (1 (3 -> 2
        ZCOUNT z 3 1 -> 0
        ZCOUNT z nan 1 -> ! min or max is not a float
        ZRANGE z 0 1 LIMIT 0 1 -> ! syntax error, LIMIT is only supported
        ZRANGESTORE copy z 1 2 -> 2
        ZRANGEBYLEX copy (b + -> [c]
        ZLEXCOUNT copy b c -> ! min or max not valid string range item
        ZREMRANGEBYSCORE z 2 2 -> 2
        ZSCAN z 0 -> [0 [a 1 d 3]]
        """,
    )


def test_sorted_sets_combine_with_each_other_and_with_sets(server):
    check(
        server,
        """
        ZADD z 1 a inf b -> 2
        SADD s b c -> 2
        ZUNION 2 z s WEIGHTS 0 2 WITHSCORES -> [a 0 b 2 c 2]
        ZINTER 2 z s AGGREGATE MIN WITHSCORES -> [b 1]
        ZDIFFSTORE z 2 s z -> 1
        ZRANGE z 0 -1 WITHSCORES -> [c 1]
        ZINTERCARD 2 s z -> 1
        ZUNION 0 z -> ! at least 1 input key is needed for 'zunion' command
        ZUNIONSTORE d 1 z WITHSCORES -> ! syntax error
        """,
    )
