"""What `test_like_redis.py` cannot show with one connection, or without our own commands."""

from keydbpy.engine.pending import Pending
from tests.simulation.nodes import Session, plain
from tests.slots.conftest import COUNT, FAR, M

CROSS_SLOT = (
    "CROSSSLOT Keys in request don't hash to the same slot: "
    "a job's name and its keys need one {tag}"
)


def test_a_job_and_its_keys_share_a_slot(trio):
    node = trio.source
    assert node("JOB", "SET", "{m}j", "EVERY", 400, "EVAL", COUNT, 1, "{other}n") == CROSS_SLOT
    assert node("KEYDB.CRON", "{m}j", "REPEAT", 400, COUNT, 1, "{other}n") == CROSS_SLOT
    assert node("JOB INFO {far}j") == f"MOVED {FAR} 127.0.0.1:2"
    trio.add_job()
    assert (
        node.ask("RESTORE", "{other}j", 0, node.ask("DUMP", "{m}job")).text.decode() == CROSS_SLOT
    )


def test_a_run_fails_at_another_slot_although_a_plain_script_may_use_it(trio):
    node, script = trio.source, "return redis.call('INCR', '{other}n')"
    assert node("EVAL", script, 1, "{m}key") == 1
    node("JOB", "SET", "{m}j", "EVERY", 400, "EVAL", script, 0)
    trio.world.turn()
    assert "do not hash to the same slot" in node("JOB INFO {m}j")["last-error"]
    assert node("GET {other}n") == "1"


def test_jobs_and_their_runs_wait_while_the_cluster_is_down(trio):
    node, world = trio.source, trio.world
    trio.add_job()
    node("JOB SET {m}task IN 0 TASK q payload")
    node.isolated = True
    world.run_until(lambda: not node.view.is_up)
    runs = node.process.scheduler.totals().runs
    world.run_for(2000)
    assert (node.process.scheduler.totals().runs, node("JOB TAKE q")) == (runs, [])
    node.isolated = False
    world.converge()
    world.turn()
    info = node("JOB INFO {m}job")
    assert info["runs"] > runs and info["missed"] >= 4
    assert [run["job"] for run in node("JOB TAKE q")] == ["{m}task"]


def test_a_blocked_client_is_sent_on_when_its_slot_goes_or_the_cluster_does(trio):
    moved, other = Session(trio.source), Session(trio.source)
    assert isinstance(moved.send("BLPOP", "{m}list", 0), Pending)
    other.send("BLPOP", "{other}list", 0)
    trio.open()
    assert not moved.client.link.replies
    trio.close()
    assert plain(moved.client.link.replies) == [f"MOVED {M} 127.0.0.1:2"]
    assert not other.client.link.replies
    trio.source.isolated = True
    trio.world.run_until(lambda: other.client.link.replies)
    assert plain(other.client.link.replies) == ["CLUSTERDOWN The cluster is down"]


def subscriber(node, *words):
    session, frames = Session(node), []
    session.client.link.push = frames.append
    session.send(*words)
    return frames


def test_a_message_reaches_each_subscriber_once_and_a_shard_channel_ends_with_its_slot(replicated):
    source, replica, world = replicated.source, replicated.replicas[0], replicated.world
    everywhere = [subscriber(node, "SUBSCRIBE", "news") for node in world.machines]
    in_shard = [subscriber(node, "SSUBSCRIBE", "{m}news") for node in (source, replica)]
    replicated.open()
    assert source("PUBLISH news hello") == 1
    assert source("EVAL", "return redis.call('SPUBLISH', '{m}news', 'hello')", 0) == 1
    world.run_for(1200)
    assert [len(frames) for frames in everywhere + in_shard] == [1] * 7
    replicated.close()
    world.run_for(1200)
    ended = b"*3\r\n$12\r\nsunsubscribe\r\n$7\r\n{m}news\r\n:0\r\n"
    assert [frames[1:] for frames in in_shard] == [[ended]] * 2


def test_sort_may_use_patterns_that_keep_to_its_slot(trio):
    node = trio.source
    node("RPUSH {m}list a b")
    node("MSET {m}w:a 2 {m}w:b 1")
    assert node("SORT {m}list BY {m}w:* GET # GET {m}w:*") == ["b", "1", "a", "2"]
    for pattern in ("w:*", "{other}*", "*{m}", "{m*}", "{}{m}*"):
        assert node("SORT", "{m}list", "BY", pattern).startswith("ERR BY option of SORT denied")
        assert node("SORT_RO", "{m}list", "GET", pattern).startswith("ERR GET option of SORT")
