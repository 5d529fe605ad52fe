"""A short run of what `tools/chaos` does at length."""

from random import Random

from tests.chaos.rounds import Jobs, kill_rounds
from tests.support.sentinels import WatchedPair


def test_kills_double_no_run_and_stop_no_job(tmp_path):
    rounds = []
    kill_rounds(tmp_path, 2, 20, Random(1), rounds.append)
    assert len(rounds) == 2


def test_a_stock_sentinel_promotes_the_replica_and_the_jobs_go_on(tmp_path, peer):
    peer("redis-sentinel")
    with WatchedPair(tmp_path, down_after_ms=3000, sentinels=1) as pair:
        old, new = pair.roles()
        jobs = Jobs(old, 20)
        jobs.check_copy(old, new)
        old.kill()
        pair.wait_for_promotion(new)
        jobs.check_running(new)
        assert "replicaof" not in (new.directory / "server.conf").read_text()
