import os
import re
from pathlib import Path

import pytest

from tests.support.servers import wait_for

HOSTILE = b"[bold]:smile:\x1b[2J\r\n\xff\xe2\x80\xae"
HOSTILE_SHOWN = r"[bold]:smile:\x1b[2J\r\n\xff\u202e"
SCRIPT = "-- 计数\nreturn {KEYS[1], ARGV[1], [[a\nb]]}\n"


def cells(output):
    return [re.split(r"\s{2,}", line) for line in output.splitlines()]


def test_the_table_says_when_each_job_runs_and_how_it_went(cli, job):
    job("hourly")
    job("morning", "CRON", "0 9 * * mon-fri", "TZ", "Europe/London", "PAUSED")
    job("sweep", script="return redis.error_reply('no luck')")
    cli("jobs", "run", "hourly")
    cli("jobs", "run", "sweep")
    header, hourly, morning, sweep = cells(cli("jobs").out)
    assert header == ["NAME", "STATE", "SCHEDULE", "NEXT RUN", "RUNS", "MISSED", "LAST RESULT"]
    assert re.fullmatch(
        r"hourly\|active\|every 1h\|in (1h|5\dm\w*)\|1\|0\|ok .* ago, .*s", "|".join(hourly)
    )
    assert morning[1:4] == ["paused", "at 09:00 on Monday through Friday (Europe/London)", "-"]
    assert sweep[1] == "failing"
    assert sweep[6].endswith("ago: no luck")


def test_the_list_can_be_narrowed_and_says_when_it_is_cut(cli, job, r):
    for number in range(1200):
        job(f"a{number:04}")
    job("b", "EVERY", 1000, "PAUSED")
    r.set("a-string", 1)
    assert len(cli("jobs", "--json").json()) == 1201
    assert [j["name"] for j in cli("--json", "jobs", "--state", "paused").json()] == ["b"]
    output = cli("jobs", "--match", "a*", "--rows", 2).out.splitlines()
    assert [line.split()[0] for line in output] == ["NAME", "a0000", "a0001", "..."]
    assert "1198 more" in output[-1]


def test_hostile_names_and_errors_are_shown_as_text_everywhere(cli, job):
    job(HOSTILE, script=b"-- \x1b[2J\nreturn {err = ARGV[1]}", words=(0, HOSTILE))
    name = os.fsdecode(HOSTILE)
    for words in (("run", name), (), ("show", name), ("pause", name), ("export",), ("--json",)):
        _, out, err = cli("jobs", *words)
        assert out + err
        assert not re.search("[\x1b\r]", out + err)
    assert HOSTILE_SHOWN in cli("jobs").out
    assert "\x1b" not in cli("top", "--interval", "1ms").out


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.encode(),
        SCRIPT.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n \r\n",
        SCRIPT.encode("utf-16"),
        SCRIPT.rstrip().encode(),
    ],
    ids=["clean", "windows", "utf-16", "no final newline"],
)
def test_a_job_is_added_from_a_lua_file_however_it_was_saved(cli, saved):
    Path("job.lua").write_bytes(saved)
    added = cli("jobs", "add", "j", "job.lua", "--every", "1h30m", "--keys", "k", "--args", "v")
    assert added.out.startswith("stored j: every 1h30m, next run in 1h")
    assert cli("jobs", "show", "j", "--json").json()["script"] == SCRIPT
    assert cli("jobs", "run", "j").out.splitlines() == ["k", "v", r"a\nb"]


def test_add_replaces_a_job_only_on_request_and_other_data_never(cli, r):
    Path("job.lua").write_text("return 1")
    r.set("data", "precious")
    add = ("jobs", "add", "--cron", "@daily")
    assert cli(*add, "j", "job.lua").status == 0
    assert cli(*add, "j", "job.lua", "--limit", 2).status == 1
    assert cli(*add, "j", "job.lua", "--limit", 3, "--replace").status == 0
    assert cli("jobs", "show", "j", "--json").json()["limit"] == 3
    assert "holds a string" in cli(*add, "data", "job.lua", "--replace").err
    assert r.get("data") == b"precious"


def test_pause_resume_and_remove_act_on_the_job(cli, job, r):
    job("j")
    assert cli("jobs", "pause", "j").out == "paused j\n"
    assert cli("jobs", "--json").json()[0]["state"] == "paused"
    assert cli("jobs", "resume", "j", "--json").json()["next-run"] > 0
    assert cli("jobs", "remove", "j").out == "removed j\n"
    assert r.dbsize() == 0


@pytest.mark.parametrize("action", ["show", "run", "pause", "resume", "remove", "kill", "history"])
def test_a_name_that_is_no_job_gives_status_4_and_is_left_alone(cli, r, action):
    r.set("data", 1)
    for name in ("missing", "data"):
        assert cli("jobs", action, name) == (4, "", f"keydbpy: there is no job '{name}'\n")
    assert r.exists("data")


def test_a_failed_run_gives_status_1_and_enters_the_history(cli, job):
    job("j", script="error('boom')")
    status, _, err = cli("jobs", "run", "j")
    assert (status, "boom" in err) == (1, True)
    assert re.search(r"by hand +failed .*boom", cli("jobs", "show", "j").out)


def test_a_one_shot_that_has_ended_can_still_be_shown(cli, job, r):
    job("once", "AT", 1)
    wait_for(lambda: not r.exists("once"))
    shown = cli("jobs", "show", "once", "--json").json()
    assert (shown["state"], shown["history"][0]["status"]) == ("ended", "ok")
    assert "ended" in cli("jobs", "show", "once").out


def test_a_time_beyond_the_calendar_is_shown_as_a_number(cli, job):
    job("far", "AT", 2**53)
    assert f"Unix ms {2**53}" in cli("jobs").out
