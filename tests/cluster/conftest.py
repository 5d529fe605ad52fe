import pytest

from tests.support.clusters import node_flags


@pytest.fixture
def start_node(start_server, start_peer):
    """Starts a node that knows no other: one of ours, or a real `redis` or `valkey`."""

    def start(*flags, family="keydbpy", **options):
        flags = (*node_flags(), "--enable-debug-command", "yes", *flags)
        if family != "keydbpy":
            return start_peer(family, *flags, **options)
        return start_server("--server-threads", 2, "--save", "", *flags, **options)

    return start
