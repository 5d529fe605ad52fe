"""The recipes in the docs, taken from the page itself."""

import re
import shlex

from keydbpy.engine import flags as flag
from keydbpy.engine.gates import Cause
from tests.support.scheduling import DAY, HOUR, MINUTE, SECOND, T0, at
from tests.support.servers import ROOT

PAGE = (ROOT / "docs" / "recipes.md").read_text()


def block(title, language):
    section = PAGE.split(f"\n## {title}")[1].split("\n## ")[0]
    return re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1]


def follow(s, title):
    _, *words = shlex.split(block(title, "sh"))
    script = block(title, "lua")
    assert s(*[script if word.startswith("$(cat ") else word for word in words]) == "OK"


def test_the_clean_up_removes_a_batch_in_each_run_even_when_memory_is_full(s):
    for number in range(600):
        s("SET", f"session:{number}", 1)
    s("SET", "session:expiring", 1, "EX", 1000)
    s("SET", "other", 1)
    follow(s, "Clean up")
    s.engine.gates.refuse(Cause.OUT_OF_MEMORY, "OOM command not allowed", flag.DENYOOM)
    s.live(100)
    assert 400 < len(s("KEYS", "session:*")) < 601
    s.live(5 * SECOND, step=100)
    assert sorted(s("KEYS", "*")) == ["cleanup", "cleanup:cursor", "other", "session:expiring"]


def test_the_counter_is_reset_at_midnight_in_new_york(s):
    follow(s, "Reset a counter")
    s("INCRBY", "visits:today", 7)
    s.live(5 * HOUR - 1)
    assert s("MGET", "visits:today", "visits:yesterday") == ["7", None]
    s.live(1)
    assert s("MGET", "visits:today", "visits:yesterday") == ["0", "7"]


def test_the_delayed_queue_releases_items_in_order_and_never_early(s):
    follow(s, "A delayed queue")
    s("ZADD", "delayed", T0 + 250, "second", T0 + 210, "first", T0 + DAY, "tomorrow")
    s.live(200, step=100)
    assert s("LLEN", "ready") == 0
    s.live(100)
    assert s("LRANGE", "ready", 0, -1) == ["first", "second"]
    assert s("ZRANGE", "delayed", 0, -1) == ["tomorrow"]


def test_only_a_stuck_item_goes_back_to_its_list(s):
    follow(s, "Time out")
    s("RPUSH", "doing", "stuck", "finishes")
    s.live(20 * SECOND, step=SECOND)
    s("LREM", "doing", 1, "finishes")
    s("RPUSH", "doing", "recent")
    s.live(10 * SECOND, step=SECOND)
    assert s("LLEN", "todo") == 0
    s.live(SECOND)
    assert s("LRANGE", "todo", 0, -1) == ["stuck"]
    assert s("LRANGE", "doing", 0, -1) == s("HKEYS", "doing:since") == ["recent"]


def test_the_roll_up_gives_each_minute_to_its_hour_after_a_hold_up(s):
    follow(s, "A periodic roll-up")
    for minute, hits in {0: 1, 59: 2, 60: 4, 62: 8}.items():
        s("INCRBY", f"hits:{T0 // MINUTE + minute}", hits)
    s.live(62 * MINUTE)
    assert s("HGETALL", "hits:hourly") == {str(T0 // HOUR): "3", str(T0 // HOUR + 1): "4"}
    assert s("KEYS", "hits:[0-9]*") == [f"hits:{T0 // MINUTE + 62}"]


def test_the_one_shot_runs_at_its_very_millisecond(s):
    follow(s, "A one-shot")
    s.live(at("2030-01-01 00:00") - T0 - 1)
    assert s("GET", "sale:state") is None
    s.live(1)
    assert (s("GET", "sale:state"), s("JOB", "HISTORY", "open-sale")[0]["status"]) == ("open", "ok")


def test_the_cost_of_a_trial_run_shows_in_history_top_and_info(r):
    r.config_resetstat()
    lines = [line[2:] for line in block("Measure", "redis").splitlines() if line.startswith("> ")]
    _, _, history, slowest, info = [r.execute_command(*shlex.split(line)) for line in lines]
    duration = history[0][b"duration-us"]
    assert (r.get("trial:500"), slowest) == (b"1", [[b"trial", duration]])
    assert info["cron_time_usec"] == duration > 0
