import pytest
import redis


def test_a_transaction_runs_its_commands_across_shards(r):
    with r.pipeline() as transaction:
        for number in range(20):
            transaction.set(f"key{number}", number)
        transaction.get("key7")
        assert transaction.execute() == [True] * 20 + [b"7"]


@pytest.mark.parametrize("change", [("SET", "watched", "2"), ("FLUSHALL",), ("SWAPDB", 0, 1)])
def test_a_change_to_a_watched_key_aborts_the_transaction(server, r, change):
    r.set("watched", 1)
    with server.client().pipeline() as transaction:
        transaction.watch("watched")
        r.execute_command(*change)
        transaction.multi()
        transaction.set("result", 1)
        with pytest.raises(redis.WatchError):
            transaction.execute()
    assert r.get("result") is None
