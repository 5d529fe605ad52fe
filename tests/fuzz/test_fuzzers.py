import pytest

from tests.fuzz.grammar import confined
from tests.fuzz.run import FUZZERS, chance_for, opened

CASES = {"aof": 150, "config": 150, "wire": 150}


@pytest.mark.slow
@pytest.mark.parametrize("name", FUZZERS)
def test_a_short_run_finds_nothing_and_meets_both_good_and_bad_input(name, tmp_path):
    with opened(name, tmp_path) as fuzzer:
        count = len(fuzzer.commands) if name == "commands" else CASES.get(name, 600)
        assert {fuzzer.case(chance_for(1, case)) for case in range(count)} == {True, False}


@pytest.mark.parametrize(
    ("generated", "sent"),
    [
        ("MIGRATE host 1 k 0 5", "migrate 127.0.0.1 7 k 0 5"),
        ("SlaveOf host 1", "slaveof 127.0.0.1 7"),
        ("REPLICAOF no one", "REPLICAOF no one"),
        ("FAILOVER", "failover TO 127.0.0.1 7"),
        ("FAILOVER TO host 1 FORCE to host 2", "failover TO 127.0.0.1 7 FORCE host 2"),
        (
            "REPLCONF listening-port 1 ip-address h",
            "replconf listening-port 7 ip-address 127.0.0.1",
        ),
        ("CONFIG SET replicaof host", "config SET host"),
    ],
)
def test_a_generated_request_can_name_only_the_port_that_the_fuzzer_holds(generated, sent):
    assert confined(generated.encode().split(), 7) == sent.encode().split()
