import pytest

from keydbpy.protocol.encoder import encode_command
from keydbpy.replication.foreign import obstacle_in


@pytest.mark.parametrize(
    ("record", "portable"),
    [
        ("SET keydb.cron persist", True),
        ("PERSIST k", True),
        ("BITOP AND a b", True),
        ("persist k member", False),
        ("bitop lshift a b 1", False),
        ("KEYDB.HRENAME k a b", False),
        ("PEXPIREMEMBERAT k m 1", False),
        ("KEYDBPY.JOB j PUT x", False),
    ],
)
def test_only_what_redis_can_apply_is_passed_to_it(record, portable):
    assert (obstacle_in(encode_command(record.encode().split())) is None) == portable
