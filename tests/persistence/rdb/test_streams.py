"""Streams as other servers have saved them."""

import pytest

from tests.persistence.rdb.handmade import entry, rdb


@pytest.mark.parametrize(
    "counters",
    [(0, 2, 2), (1, 2, 2), (9, 2, 2), (2, 1, 2), (2, 2, 0)],
    ids=["no length", "short", "long", "last id", "entries added"],
)
def test_counters_that_disagree_with_the_entries_are_mended(boot, load_rdb, counters):
    def after_the_nodes(length, last_ms, added):
        return bytes([length, last_ms, 0, 1, 0, 0, 0, added, 0])

    machine = boot()
    machine.run("XADD x 1-0 f v", "XADD x 2-0 f w")
    body = machine.run("DUMP x")[1:-10]
    nodes = body.removesuffix(after_the_nodes(2, 2, 2))
    assert nodes != body
    loaded = load_rdb(rdb(entry(19, b"x", nodes + after_the_nodes(*counters))))
    assert loaded.run("XINFO STREAM x") == machine.run("XINFO STREAM x")
