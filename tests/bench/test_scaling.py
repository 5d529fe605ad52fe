"""This benchmark builds a server from its parts, so a change to those can break it."""

from argparse import Namespace

import pytest

from bench import scaling


@pytest.mark.slow
def test_it_gets_work_done_with_one_worker_and_with_two():
    [row] = scaling.run([], Namespace(only="EVALSHA", rounds=1, scale=0.05))
    assert row["1 worker, a second"] > 0 and row["2 workers, a second"] > 0
