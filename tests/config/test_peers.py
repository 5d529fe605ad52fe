"""Every directive that a real peer takes is handled here, or refused with its reason."""

import re
from pathlib import Path

import pytest

from keydbpy.config.config import Config
from keydbpy.config.loading import load_arguments

# The peers skip these in a file, and no command lists them.
RETIRED = [
    "list-max-ziplist-entries 512", "list-max-ziplist-value 64", "lua-replicate-commands yes",
    "io-threads-do-reads yes", "dynamic-hz yes", "events-per-io-thread 2",
    "sanitize-dump-payload clients",
]  # fmt: skip


def not_understood(directives):
    config, problems = Config(), {}
    for name, value in directives.items():
        try:
            config.parsed(config.settings[name], value or "")
        except (KeyError, ValueError) as error:
            problems[name] = repr(error)
    return problems


@pytest.mark.parametrize("family", ["redis", "redis8", "valkey"])
def test_each_directive_of_a_peer_is_known_and_its_default_is_taken(start_peer, peer, family):
    r = start_peer(family, *[f"--{line}" for line in RETIRED[:3]]).client(decode_responses=True)
    # A hidden one is found only by its exact name, which is among the program's strings.
    program = Path(peer(f"{family}-server")).read_bytes()
    words = set(re.findall(rb"\0([a-z][a-z0-9_-]{2,60})(?=\0)", program))
    directives = r.config_get("*") | r.config_get(*words)
    assert "cluster-ping-interval" in directives
    assert not_understood(directives) == {}


@pytest.mark.keydb
def test_each_directive_of_keydb_is_known_and_its_default_is_taken(start_peer):
    r = start_peer("keydb", "--enable-motd", "no").client(decode_responses=True, protocol=2)
    assert not_understood(r.config_get("*") | {"version-override": "6.3.4"}) == {}


@pytest.mark.parametrize("line", RETIRED)
def test_a_retired_directive_is_taken_and_logged_as_having_no_effect(line):
    config = Config()
    load_arguments(config, [f"--{line}"])
    assert [setting.name for setting in config.inert_named] == line.split()[:1]
