import pytest

from keydbpy.commands import declare_all
from keydbpy.engine import flags
from keydbpy.engine.command import DECLARED
from tests.differential.generator import Generator, command_names
from tests.differential.sequence import OUR_FLAGS, REDIS_FLAGS, across_restart, against_redis
from tests.differential.templates import EVERYTHING, FOR_PEER, SHARED

DATA_CATEGORIES = {"string", "bitmap", "hyperloglog", "list", "hash", "set", "sortedset", "geo"}
DATA_CATEGORIES |= {"stream", "keyspace"}
# Only the journal may send it. The restart replays those that the job commands record.
JOURNAL_ONLY = {"keydbpy.job"}
# These need a cluster, and tests/slots has them.
CLUSTER_ONLY = {"keydbpy.hold", "keydbpy.import", "job|release"}


@pytest.fixture
def redis(start_redis):
    return start_redis(*REDIS_FLAGS)


@pytest.mark.parametrize("seed", [0, 1], ids=["resp2", "resp3"])
def test_generated_commands_act_as_on_redis_and_survive_a_kill(start_server, redis, seed):
    ours = start_server(*OUR_FLAGS)
    found = [*against_redis(ours, redis, seed, 2500), *across_restart(ours, redis, seed, 800)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("name, seed", [("valkey", 0), ("redis8", 1)])
def test_newer_commands_act_as_on_the_peer_that_has_them(start_server, start_peer, name, seed):
    ours, theirs = start_server(*OUR_FLAGS), start_peer(name, *REDIS_FLAGS)
    found = list(against_redis(ours, theirs, seed, 1200, FOR_PEER[f"{name}-server"]))
    assert not found, "\n".join(found)


def test_a_server_that_trims_streams_differently_is_caught(start_server, redis):
    redis.client().config_set("stream-node-max-entries", 1)
    differences = against_redis(start_server(*OUR_FLAGS), redis, 0, 20_000)
    assert "stream" in next(differences)


def test_a_server_without_an_aof_is_caught(start_server, redis):
    ours = start_server(*OUR_FLAGS, "--appendonly", "no")
    assert list(across_restart(ours, redis, 0, 50))


def test_every_write_command_is_generated():
    declare_all()
    writes = {name for name, command in DECLARED.items() if command.flags & flags.WRITE}
    assert writes - command_names(EVERYTHING) - JOURNAL_ONLY - CLUSTER_ONLY == set()


def test_every_data_command_of_redis_is_compared(redis):
    client = redis.client(decode_responses=True)
    names = {name for category in DATA_CATEGORIES for name in client.acl_cat(category)}
    names = {name for name in names if not name.endswith("|help")}
    # MIGRATE is in the restart check. The others serve Redis's own tests.
    assert names - command_names(SHARED) == {"migrate", "pfdebug", "pfselftest"}


def test_a_seed_always_gives_the_same_commands():
    def commands(seed):
        generator = Generator(seed, EVERYTHING, 1)
        return [generator.command() for _ in range(200)]

    assert commands(5) == commands(5) != commands(6)
