"""A short run of what `tools/chaos` does at length."""

from random import Random

import pytest

from tests.chaos.rounds import Jobs, kill_rounds
from tests.chaos.tasks import Tasks, runners
from tests.support.sentinels import WatchedPair


@pytest.mark.slow
def test_kills_double_no_run_and_stop_no_job(tmp_path):
    rounds = []
    kill_rounds(tmp_path, 2, 20, Random(1), rounds.append)
    assert len(rounds) == 2


@pytest.mark.slow
def test_a_stock_sentinel_promotes_the_replica_and_the_jobs_go_on(tmp_path, peer):
    peer("redis-sentinel")
    with (
        WatchedPair(tmp_path, down_after_ms=3000, sentinels=1) as pair,
        runners(tmp_path, 1, sentinels=pair.sentinels) as [runner],
    ):
        old, new = pair.roles()
        runner.wait_until_taking(old)
        jobs, tasks = Jobs(old, 20), Tasks(old, 4, tmp_path)
        jobs.check_copy(old, new)
        old.kill()
        pair.wait_for_promotion(new)
        tasks.check_running(new)
        jobs.check_running(new)
        assert "replicaof" not in (new.directory / "server.conf").read_text()
