"""The commands that the generator sends, one form a line.

Upper-case words are literal, and lower-case ones name a kind of value in `values.py`. `[a b]` is
optional, `<a | b>` is a choice and `{a b}` comes one to four times. A leading number is a weight,
which is 2 by default. A paragraph is a family, which a run dwells on for a while.
"""

SHARED = """
6 SET str value [<NX | XX>] [GET] [<EX seconds | PX ms | EXAT unix | PXAT unixms | KEEPTTL>]
SETNX str value
SETEX str seconds value
PSETEX str ms value
GET str
GETSET str value
1 GETDEL str
GETEX str [<EX seconds | PX ms | EXAT unix | PXAT unixms | PERSIST>]
MSET {str value}
MSETNX {str value}
MGET {any}
APPEND str value
STRLEN str
SETRANGE str small value
GETRANGE str index index
1 SUBSTR str index index
INCR str
DECR str
INCRBY str integer
DECRBY str integer
INCRBYFLOAT str float
LCS str str [LEN] [IDX] [MINMATCHLEN small] [WITHMATCHLEN]

3 SETBIT bits offset bit
GETBIT bits offset
BITCOUNT bits [index index [<BYTE | BIT>]]
BITPOS bits bit [index [index [<BYTE | BIT>]]]
BITOP <AND | OR | XOR> bits {<bits | str>}
1 BITOP NOT bits bits
3 BITFIELD bits {<GET width place | SET width place integer | INCRBY width place integer>}
BITFIELD bits {OVERFLOW <WRAP | SAT | FAIL> <SET | INCRBY> width place integer}
BITFIELD_RO bits [{GET width place}]

5 PFADD hll [{{{token}}}]
PFCOUNT {hll}
PFCOUNT hll
PFMERGE hll [{hll}]
1 GET hll

5 LPUSH list {element}
5 RPUSH list {element}
LPUSHX list {element}
RPUSHX list {element}
LPOP list [count]
RPOP list [count]
LLEN list
LINDEX list index
LRANGE list index index
LSET list index element
LINSERT list <BEFORE | AFTER> element element
LREM list index element
1 LTRIM list index index
LPOS list element [RANK index] [COUNT count] [MAXLEN count]
LMOVE list list side side
RPOPLPUSH list list
LMPOP <1 list | 2 list list> side [COUNT count]
1 BLPOP {list} wait
1 BRPOP {list} wait
1 BLMOVE list list side side wait
1 BRPOPLPUSH list list wait
1 BLMPOP wait <1 list | 2 list list> side [COUNT count]

6 HSET hash {member value}
HMSET hash {member value}
HSETNX hash member value
HGET hash member
HMGET hash {member}
HDEL hash {member}
HEXISTS hash member
HLEN hash
HSTRLEN hash member
HKEYS hash
HVALS hash
HGETALL hash
HINCRBY hash member integer
HINCRBYFLOAT hash member float
HRANDFIELD hash [index [WITHVALUES]]
HSCAN hash 0 [MATCH glob] [COUNT count]

8 SADD set {member}
SREM set {member}
SCARD set
SISMEMBER set member
SMISMEMBER set {member}
SMEMBERS set
SMOVE set set member
SPOP set [count]
SRANDMEMBER set [index]
SINTER {set}
SUNION {set}
SDIFF {set}
SINTERCARD <1 set | 2 set set> [LIMIT count]
1 SINTERSTORE set {set}
SUNIONSTORE set {set}
1 SDIFFSTORE set {set}
SSCAN set 0 [MATCH glob] [COUNT count]

8 ZADD zset {score member}
4 ZADD zset [<NX | XX>] [<GT | LT>] [CH] [INCR] <score member | {score member}>
ZINCRBY zset score member
ZREM zset {member}
ZCARD zset
ZSCORE zset member
ZMSCORE zset {member}
ZRANK zset member [WITHSCORE]
ZREVRANK zset member [WITHSCORE]
ZCOUNT zset bound bound
ZRANGE zset index index [REV] [WITHSCORES]
ZRANGE zset bound bound BYSCORE [REV] [LIMIT index index] [WITHSCORES]
ZREVRANGE zset index index [WITHSCORES]
ZRANGEBYSCORE zset bound bound [WITHSCORES] [LIMIT index index]
ZREVRANGEBYSCORE zset bound bound [WITHSCORES] [LIMIT index index]
ZRANGESTORE zset zset <index index | bound bound BYSCORE [LIMIT index index]> [REV]
1 ZREMRANGEBYRANK zset index index
1 ZREMRANGEBYSCORE zset bound bound
ZPOPMIN zset [count]
ZPOPMAX zset [count]
ZMPOP <1 zset | 2 zset zset> <MIN | MAX> [COUNT count]
1 BZPOPMIN {zset} wait
1 BZPOPMAX {zset} wait
1 BZMPOP wait <1 zset | 2 zset zset> <MIN | MAX> [COUNT count]
ZRANDMEMBER zset [index [WITHSCORES]]
ZUNION <1 zset | 2 zset <zset | set> [WEIGHTS score score]> [AGGREGATE aggregate] [WITHSCORES]
ZINTER <1 zset | 2 zset <zset | set> [WEIGHTS score score]> [AGGREGATE aggregate] [WITHSCORES]
ZDIFF <1 zset | 2 <zset | set> <zset | set>> [WITHSCORES]
ZUNIONSTORE zset <1 zset | 2 zset <zset | set> [WEIGHTS score score]> [AGGREGATE aggregate]
1 ZINTERSTORE zset <1 zset | 2 zset <zset | set> [WEIGHTS score score]> [AGGREGATE aggregate]
1 ZDIFFSTORE zset <1 zset | 2 <zset | set> <zset | set>>
ZINTERCARD <1 zset | 2 zset <zset | set>> [LIMIT count]
ZSCAN zset 0 [MATCH glob] [COUNT count]
4 ZADD lex {0 member}
ZLEXCOUNT lex edge edge
ZRANGE lex edge edge BYLEX [REV] [LIMIT index index]
ZRANGEBYLEX lex edge edge [LIMIT index index]
ZREVRANGEBYLEX lex edge edge [LIMIT index index]
1 ZRANGESTORE zset lex edge edge BYLEX [REV] [LIMIT index index]
1 ZREMRANGEBYLEX lex edge edge

6 GEOADD geo [<NX | XX>] [CH] {point member}
GEOPOS geo [{member}]
GEOHASH geo [{member}]
GEODIST geo member member [unit]
GEOSEARCH geo <FROMMEMBER member | FROMLONLAT point> shape ordering details
GEOSEARCHSTORE spare geo <FROMMEMBER member | FROMLONLAT point> shape ordering [STOREDIST]
GEORADIUS geo point length unit ordering <details | STORE spare | STOREDIST spare>
GEORADIUS_RO geo point length unit ordering details
GEORADIUSBYMEMBER geo member length unit ordering <details | STORE spare | STOREDIST spare>
GEORADIUSBYMEMBER_RO geo member length unit ordering details

14 XADD stream newid {member value}
3 XADD stream [NOMKSTREAM] [trim] newid {member value}
1 XTRIM stream trim
3 XDEL stream {id}
XLEN stream
XRANGE stream start end [COUNT count]
XREVRANGE stream end start [COUNT count]
XREAD [COUNT count] [BLOCK 1] STREAMS <stream after | stream stream after after>
1 XSETID stream <id | nextid> [ENTRIESADDED small] [MAXDELETEDID id]
4 XGROUP CREATE stream group after [MKSTREAM] [ENTRIESREAD index]
1 XGROUP SETID stream group after [ENTRIESREAD index]
0.3 XGROUP DESTROY stream group
1 XGROUP CREATECONSUMER stream group consumer
1 XGROUP DELCONSUMER stream group consumer
6 XREADGROUP GROUP group consumer [COUNT count] [BLOCK 1] [NOACK] STREAMS stream unread
XREADGROUP GROUP group consumer [COUNT count] STREAMS stream stream unread unread
XACK stream group {id}
XPENDING stream group [[IDLE idle] start end count [consumer]]
3 XCLAIM stream group consumer idle {id} [<IDLE ms | TIME unixms>] claiming
XAUTOCLAIM stream group consumer idle start [COUNT count] [JUSTID]
XINFO STREAM stream [FULL [COUNT count]]
XINFO GROUPS stream
XINFO CONSUMERS stream group

8 XADD queue newid member value
XADD queue trim newid member value
1 XGROUP CREATE queue G 0 MKSTREAM
0.3 XGROUP SETID queue G after
0.5 XGROUP DELCONSUMER queue G consumer
6 XREADGROUP GROUP G consumer [COUNT count] STREAMS queue unread
XACK queue G {id}
XDEL queue {id}
3 XCLAIM queue G consumer idle {id} [IDLE ms] claiming
XAUTOCLAIM queue G consumer idle start [COUNT count] [JUSTID]
XPENDING queue G [[IDLE idle] start end count [consumer]]
1 XINFO <GROUPS queue | CONSUMERS queue G>
0.1 DEL queue

3 SORT <list | set | zset> sorting [STORE <list | spare>]
SORT_RO <list | set | zset> sorting
MSET {weight integer}

1 DEL {any}
0.5 UNLINK {any}
EXISTS {any}
TOUCH {any}
TYPE any
1 KEYS glob
1 SCAN 0 [MATCH glob] [COUNT count] [TYPE type]
1 RANDOMKEY
1 DBSIZE
1 RENAME <any spare | list list | str str | stream stream>
1 RENAMENX <any spare | set set | hash hash>
COPY <any spare | zset zset | stream stream> [DB db] [REPLACE]
1 MOVE any db
EXPIRE any seconds [<NX | XX | GT | LT>]
PEXPIRE any ms [<NX | XX | GT | LT>]
EXPIREAT any unix [<NX | XX | GT | LT>]
PEXPIREAT any unixms [<NX | XX | GT | LT>]
PERSIST any
TTL any
PTTL any
EXPIRETIME any
PEXPIRETIME any
1 DUMP any
RESTORE spare <0 | ms | unixms> payload [REPLACE] [ABSTTL] [IDLETIME small]
0.5 RESTORE-ASKING spare <0 | ms> payload [REPLACE]
0.5 OBJECT <ENCODING | IDLETIME | REFCOUNT | FREQ> any
0.2 SELECT db
0.2 SWAPDB db db
0.05 FLUSHDB [<ASYNC | SYNC>]
0.02 FLUSHALL [<ASYNC | SYNC>]

0.5 FUNCTION LOAD [REPLACE] library
0.2 FUNCTION DELETE <ONE | TWO>
0.1 FUNCTION FLUSH [<ASYNC | SYNC>]
0.2 FUNCTION RESTORE libraries [<FLUSH | APPEND | REPLACE>]
1 FCALL <ONE | TWO> 1 list element
"""

# What Valkey 9 added, among enough older commands to give it data.
VALKEY = """
4 SET str value [<NX | XX | IFEQ value>] [GET] [<lifetime | KEEPTTL>]
3 MSETEX <1 str value | 2 str value str value> [<NX | XX>] [<lifetime | KEEPTTL>]
3 DELIFEQ str value
1 APPEND str value
1 PEXPIRETIME str

4 HSET hash {member value}
4 HSETEX hash [<NX | XX>] [<FNX | FXX>] [<lifetime | KEEPTTL>] FIELDS pairs
HGETEX hash [<lifetime | PERSIST>] fields
HGETDEL hash fields
HEXPIRE hash seconds [<NX | XX | GT | LT>] fields
HPEXPIRE hash ms [<NX | XX | GT | LT>] fields
HEXPIREAT hash unix [<NX | XX>] [<GT | LT>] fields
HPEXPIREAT hash unixms [<NX | XX | GT | LT>] fields
HPERSIST hash fields
HTTL hash fields
HPTTL hash fields
HEXPIRETIME hash fields
HPEXPIRETIME hash fields
1 HSETNX hash member value
1 HINCRBY hash member integer
1 HINCRBYFLOAT hash member float
1 HDEL hash member
1 HSCAN hash 0 [MATCH glob] [NOVALUES] [COUNT count]
0.5 <RENAME | COPY> hash hash

SETBIT bits offset bit
BITCOUNT bits index
ZADD zset {score member}
ZSCAN zset 0 [MATCH glob] [NOSCORES]
XADD stream newid member value
XREAD [COUNT count] STREAMS <stream + | stream stream + after>
3 GEOADD geo {point member}
GEOSEARCH geo polygon <ASC | DESC> [COUNT count] [WITHDIST] [WITHHASH]
1 GEOSEARCHSTORE spare geo polygon
"""

# What only Redis 8 added, likewise.
REDIS_8 = """
5 SET str value [comparison] [GET] [<lifetime | KEEPTTL>]
3 DELEX str [comparison]
DIGEST str
1 APPEND str value
SETBIT bits offset bit
3 BITOP <DIFF | DIFF1 | ANDOR | ONE> bits {<bits | str>}
ZADD zset {score member}
1 ZUNION 2 zset zset [WEIGHTS score score] AGGREGATE COUNT WITHSCORES
1 ZUNIONSTORE zset 2 zset zset [WEIGHTS score score] AGGREGATE COUNT
1 ZINTERSTORE zset 2 zset zset [WEIGHTS score score] AGGREGATE COUNT

10 XADD queue newid member value
XADD queue policy trim newid member value
XTRIM queue trim policy
1 XGROUP CREATE queue group 0 MKSTREAM
5 XREADGROUP GROUP group consumer [COUNT count] STREAMS queue >
3 XACK queue group {id}
XDELEX queue [policy] ids
3 XACKDEL queue group [policy] ids
1 XREAD STREAMS queue +
0.1 DEL queue
"""

# No peer has these as we do, or they need a second server, so only the restart checks them.
OWN = """
EXPIREMEMBER <set | hash | zset> member <seconds | seconds S | ms MS>
EXPIREMEMBERAT <set | hash | zset> member unix
PEXPIREMEMBERAT <set | hash | zset> member unixms
1 PERSIST <set | hash | zset> member
KEYDB.HRENAME hash member member
BITOP <LSHIFT | RSHIFT> bits bits small
KEYDB.CRON job <SINGLE | REPEAT> ms script 1 list element
JOB SET job <EVERY ms | CRON yearly> [JITTER small] [PAUSED] EVAL script 1 list element
JOB PAUSE job
JOB RESUME job
JOB RUN job
JOB SCHEDULE job CRON yearly [OVERLAP <WAIT | ALLOW>] [TAG group] TASK group element
JOB TAKE group [COUNT count] LEASE ms
0.5 JOB <EXTEND | DONE> job member
0.5 JOB FAIL job member element
1 JOB KILL job
0.5 JOB BACKFILL job CANCEL
0.5 JOB <REVIVE | FORGET> job
0.5 JOB REWIND [MATCH glob]
1 <RENAME | COPY> job job
0.5 DEL job
XADD stream <IDMP consumer member | IDMPAUTO consumer> [trim] * member value
0.5 XCFGSET stream IDMP-MAXSIZE count
0.5 XIDMPRECORD stream consumer member id
XNACK queue G <SILENT | FAIL | FATAL> ids [RETRYCOUNT count] [FORCE]
XREADGROUP GROUP G consumer [COUNT count] CLAIM idle STREAMS queue >
1 MIGRATE peer any 15 30000 REPLACE [COPY]

4 JSON.SET document root json
JSON.SET document path json [<NX | XX>]
JSON.MSET {document <root | path> json}
JSON.MERGE document <root | path> json
0.5 JSON.DEL document path
0.5 JSON.FORGET document path
0.5 JSON.CLEAR document path
1 JSON.TOGGLE document path
1 JSON.NUMINCRBY document path float
1 JSON.NUMMULTBY document path float
1 JSON.STRAPPEND document path json
1 JSON.ARRAPPEND document path json
1 JSON.ARRINSERT document path index {json}
1 JSON.ARRPOP document path [index]
1 JSON.ARRTRIM document path index index
"""

# Phrases that several forms use.
PHRASES = {
    "lifetime": "<EX seconds | PX ms | EXAT unix | PXAT unixms>",
    "fields": "FIELDS <1 member | 2 member member | 4 member member member member>",
    "pairs": "<1 member value | 3 member value member value member value>",
    "comparison": "<IFEQ value | IFNE value | IFDEQ digest | IFDNE digest>",
    "policy": "<KEEPREF | DELREF | ACKED>",
    "ids": "IDS <1 id | 3 id id id>",
    "polygon": "BYPOLYGON <3 corner corner corner | 5 corner corner corner corner corner>",
    "side": "<LEFT | RIGHT>",
    "aggregate": "<SUM | MIN | MAX>",
    "unit": "<M | KM | KM | FT | MI>",
    "shape": "<BYRADIUS length unit | BYBOX length length unit>",
    "ordering": "[<ASC | DESC>] [COUNT count [ANY]]",
    "details": "[WITHCOORD] [WITHDIST] [WITHHASH]",
    "trim": "<MAXLEN <small | = small | ~ small [LIMIT small]> | MINID [<= | ~>] id [LIMIT small]>",
    "claiming": "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
    "sorting": "[BY pattern] [LIMIT index index] [{GET pattern}] [<ASC | DESC>] [ALPHA]",
}

# By the name of a peer's program.
FOR_PEER = {"redis-server": SHARED, "valkey-server": VALKEY, "redis8-server": REDIS_8}
EVERYTHING = SHARED + VALKEY + REDIS_8 + OWN * 3
