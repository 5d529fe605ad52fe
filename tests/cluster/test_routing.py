"""Our redirects beside those of a real Redis 7.2 cluster, and our digests beside its."""

import re

import pytest

from shards.routing import key_slot
from tests.support import clusters
from tests.support.clusters import ask, id_of
from tests.support.servers import wait_for
from tests.support.wire import Wire

pytestmark = pytest.mark.slow

# S, T and R are the source, the target and the source's replica. {b} and {c} are the source's.
SCRIPT = """
S: SET {b}1 x; MGET {b}1 {b}2; MGET {b}1 {c}1; GET {a}1; MGET {a}1 {b}1; EXISTS {a}1 {a}2
S: ZUNIONSTORE {b}z 2 {b}y {c}y; XREAD STREAMS {b}s {c}s 0 0; XREAD STREAMS {a}s 0
S: SORT {b}none STORE {c}l; SORT {b}none BY nosort; BLPOP {a}l 1; WATCH {a}1; OBJECT FREQ {a}1
S: SELECT 0; SELECT 1; SELECT x; MOVE {b}1 0; SWAPDB 0 0; COPY {b}1 {b}2 DB 1; COPY {b}1 {b}2 DB 0
S: CONFIG GET databases; CLUSTER KEYSLOT {b}x; CLUSTER KEYSLOT {}x; CLUSTER COUNTKEYSINSLOT SLOT
S: CLUSTER COUNTKEYSINSLOT 16384; CLUSTER COUNTKEYSINSLOT x; CLUSTER GETKEYSINSLOT 1 -1
S: CLUSTER GETKEYSINSLOT SLOT 0; CLUSTER GETKEYSINSLOT 1 9; CLUSTER GETKEYSINSLOT x 1
S: MULTI; SET {b}1 y; GET {c}1; EXEC; GET {b}1; MULTI; GET {a}1; SET {b}1 y; EXEC; EXEC
S: MULTI; MGET {b}1 {c}1; EXEC; MULTI; PING; EXEC
S: EVAL return~1 1 {a}1; EVAL return~1 2 {b}1 {c}1; EVAL return~redis.call('GET','{a}1') 0
S: EVAL return~redis.call('GET','{c}1') 1 {b}1; EVAL return~redis.call('MGET','{b}','{c}') 0
S: EVAL #!lua^return~redis.call('GET','{c}1') 1 {b}1; EVAL #!lua~flags=no-cluster^return~1 0
S: EVAL #!lua^redis.call('GET','{b}1')~return~redis.call('GET','{c}1') 0
S: EVAL #!lua~flags=allow-cross-slot-keys^return~redis.call('GET','{c}1') 1 {b}1
S: SPUBLISH {a}c x; SPUBLISH {b}c x; SSUBSCRIBE {b}c {c}c; SSUBSCRIBE {a}c; WAIT 1 0
R: GET {b}1; SET {b}1 z; READONLY; GET {b}1; SET {b}1 z; GET {a}1; FLUSHALL; SPUBLISH {b}c x
R: EVAL return~redis.call('GET',KEYS[1]) 1 {b}1; EVAL #!lua^return~1 1 {b}1
R: EVAL #!lua~flags=no-writes^return~redis.call('GET',KEYS[1]) 1 {b}1
R: MULTI; GET {b}1; EXEC; MULTI; SET {b}1 z; EXEC; READWRITE; GET {b}1
R: READONLY; RESET; GET {b}1; CLUSTER SETSLOT SLOT STABLE
S: CLUSTER SETSLOT SLOT IMPORTING TARGET; CLUSTER SETSLOT SLOT MIGRATING nobody
S: CLUSTER SETSLOT SLOT NODE TARGET; CLUSTER SETSLOT -1 STABLE; CLUSTER SETSLOT SLOT STABLE x
T: CLUSTER SETSLOT SLOT MIGRATING SOURCE; CLUSTER SETSLOT SLOT IMPORTING SOURCE
S: CLUSTER SETSLOT SLOT MIGRATING TARGET; MIGRATE 127.0.0.1 PORT {b}2 0 9000
S: GET {b}1; GET {b}2; MGET {b}1 {b}2; MGET {b}2 {b}3; SET {b}new 1; SPUBLISH {b}c x
S: MULTI; GET {b}1; GET {b}2; EXEC; EVAL return~redis.call('GET','{b}2') 1 {b}1
S: MIGRATE 127.0.0.1 PORT {b}2 0 9000
T: GET {b}2; ASKING; GET {b}2; GET {b}2; ASKING; PING; GET {b}2; ASKING; MGET {b}1 {b}2
T: ASKING; MGET {b}1 {b}1; ASKING; EVAL return~redis.call('GET',KEYS[1]) 1 {b}2
T: ASKING; MULTI; GET {b}2; GET {b}2; EXEC; GET {b}2; ASKING; MULTI; GET {b}1; GET {b}2; EXEC
S: MULTI; GET {b}1
T: ASKING; SET {b}1 other
M: MIGRATE 127.0.0.1 PORT {b}1 0 9000; MIGRATE 127.0.0.1 PORT {b}1 0 9000 REPLACE
S: EXEC; EXEC
T: CLUSTER SETSLOT SLOT NODE TARGET; GET {b}1
S: CLUSTER SETSLOT SLOT NODE TARGET; GET {b}1; CLUSTER DELSLOTS OTHER; GET {c}1
S: CONFIG SET cluster-require-full-coverage no
D: CONFIG SET cluster-require-full-coverage yes
S: GET {f}1; GET {b}1; SPUBLISH {f}c x; EVAL return~redis.call('GET','{f}1') 0; DBSIZE
S: CONFIG SET cluster-allow-reads-when-down yes; GET {f}1; SET {f}1 x; GET {b}1
S: EVAL return~redis.call('SET',KEYS[1],1) 1 {f}1
S: CONFIG SET cluster-allow-pubsubshard-when-down no; SPUBLISH {f}c x
"""
DATA = """
SET string text; SET number 12; SET timed x EX 1000; RPUSH list a 2 a; SADD set a b 3
HSET hash f 1 g two; ZADD zset 1.5 a 2 b inf c 1e-20 d; XADD stream 1-1 f v g w; XADD stream 2-0 f 1
"""


def transcript(start_node, family):
    source, target, replica = (start_node(family=family) for _ in range(3))
    clusters.form([source, target], [replica])
    wires = {"S": Wire(source), "M": Wire(source), "T": Wire(target), "R": Wire(replica)}
    wires["D"] = wires["S"]
    names = {"SOURCE": id_of(source), "TARGET": id_of(target), "PORT": target.port}
    names |= {"SLOT": key_slot(b"b"), "OTHER": key_slot(b"c")}
    seen = []
    for line in SCRIPT.strip().splitlines():
        for request in line[3:].split("; "):
            words = [str(names.get(word, word)) for word in request.split()]
            reply = str(wires[line[0]](*[w.replace("~", " ").replace("^", "\n") for w in words]))
            reply = reply.replace(f":{source.port}", ":S").replace(f":{target.port}", ":T")
            seen.append((line[0], request, re.sub(r" script: .*", "", reply)))
        if line[0] == "D":
            wait_for(lambda: "cluster_state:fail" in ask(source, "CLUSTER", "INFO"))
    for wire in wires.values():
        wire.close()
    return seen


def test_requests_are_routed_as_redis_routes_them(start_node):
    pairs = zip(transcript(start_node, "keydbpy"), transcript(start_node, "redis"), strict=True)
    assert [f"{ours} but {theirs[2]}" for ours, theirs in pairs if ours != theirs] == []


def test_digests_are_those_of_redis(start_server, start_redis):
    digests = []
    for start in (start_server, start_redis):
        server = start("--enable-debug-command", "yes")
        digests.append([ask(server, "DEBUG", "DIGEST")])
        requests = [request.split() for request in re.split("; |\n", DATA.strip())]
        for words in requests:
            ask(server, *words)
        digests[-1] += ask(server, "DEBUG", "DIGEST-VALUE", "none", *[w[1] for w in requests])
        digests[-1].append(ask(server, "DEBUG", "DIGEST"))
    assert digests[0] == digests[1]
    assert len(set(digests[0])) == 10
