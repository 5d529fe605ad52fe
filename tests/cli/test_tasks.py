"""The commands for tasks, dead letters, tags and several databases."""

import io
import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.runners import CLI
from tests.support.servers import wait_for

FAILING = "return {err = 'no luck'}"


def cells(output):
    return [re.split(r"\s{2,}", line) for line in output.splitlines()]


def names(outcome):
    return [job["name"] for job in outcome.json()]


def test_a_task_is_added_run_shown_and_killed(cli, r):
    add = ("jobs", "add", "j", "--cron", "@yearly", "--queue", "q", "--payload", "a b")
    assert cli(*add, "--overlap", "Wait", "--tag", "x", "y", "--note", "why").status == 0
    run_id = cli("jobs", "run", "j", "--due", "2026-01-01", "--json").json()["id"]
    assert cells(cli("jobs", "queues").out)[1][:5] == ["q", "1", "1", "0", "0"]
    shown = cli("jobs", "show", "j", "--tz", "asia/tokyo").out
    assert re.search(rf"{run_id} +2026-01-01 09:00:00 JST +0 +waiting", shown)
    assert re.search(r"overlap +wait\nnote +why\ntags +x, y\nqueue +q\npayload +a b", shown)
    assert cli("jobs", "kill", "j").out.startswith("killed the run of j")
    assert len(cli("jobs", "history", "j", "--status", "failed", "--json").json()) == 1
    assert cli("jobs", "history", "j", "--status", "ok").out == "No runs.\n"
    assert cli("jobs", "kill", "j").status == 1


def test_the_last_error_is_shown_after_a_success(cli, job, r):
    job("j", script=f"if redis.call('INCR', 'n') == 1 then {FAILING} end")
    cli("jobs", "run", "j")
    cli("jobs", "run", "j")
    assert re.search(r"last result +ok .*\n.*\nlast error +.*no luck", cli("jobs", "show", "j").out)


def test_the_list_is_ordered_by_next_run_before_it_is_cut(cli, job):
    job("a", "EVERY", 1000, "PAUSED")
    job("b", "EVERY", 9_000_000)
    job("c", "EVERY", 8_000_000)
    assert names(cli("jobs", "--sort", "next-run", "--json")) == ["c", "b", "a"]
    assert names(cli("jobs", "--sort", "next-run", "--rows", 1, "--json")) == ["c"]


def test_missed_slots_are_counted_and_have_a_row(cli, r):
    r.execute_command("JOB", "SET", "j", "EVERY", 5, "TASK", "nobody", "")
    wait_for(lambda: cli("jobs", "--json").json()[0]["missed"] > 1)
    cli("jobs", "pause", "j")
    [missed] = [job["missed"] for job in cli("jobs", "--json").json()]
    assert cells(cli("jobs").out)[1][5] == str(missed)
    assert re.search(r"missed +\d+ slot\(s\) through .*: \w+", cli("jobs", "history", "j").out)


def test_jobs_are_listed_paused_resumed_and_removed_by_tag(cli, job, r):
    for name, tag in (("a", "shop"), ("b", "shop"), ("c", "blog")):
        job(name, "EVERY", 3_600_000, "TAG", tag)
    assert names(cli("jobs", "--tag", "shop", "--json")) == ["a", "b"]
    assert cli("jobs", "pause", "--tag", "shop").out == "paused a\npaused b\n"
    assert cli("jobs", "resume", "--tag", "shop", "--match", "b").out == "resumed b\n"
    assert names(cli("jobs", "--state", "paused", "--json")) == ["a"]
    assert cli("jobs", "remove").status == cli("jobs", "remove", "c", "--tag", "shop").status == 2
    assert cli("jobs", "remove", "--tag", "absent").status == 4
    assert cli("jobs", "remove", "--tag", "shop", "--json").json()["names"] == ["a", "b"]
    assert r.keys() == [b"c"]


@pytest.mark.parametrize(
    "words", [("remove", "--match", "*"), ("apply", "empty.toml", "--prune")], ids=lambda w: w[0]
)
def test_at_a_terminal_many_jobs_go_only_after_a_yes(cli, job, r, monkeypatch, words):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    Path("empty.toml").write_text("[jobs]")
    for answer, flags, left in (("\n", (), 11), ("y\n", (), 0), ("", ("--yes",), 0)):
        for number in range(11):
            job(f"j{number}")
        monkeypatch.setattr("sys.stdin", Terminal(answer))
        status, _, err = cli("jobs", *words, *flags)
        assert (status, r.dbsize()) == (1 if left else 0, left)
        assert ("Remove 11 jobs (j0, j1, j10, ...)? [y/N]" in err) == (not flags)


def test_a_dead_letter_is_listed_shown_revived_and_forgotten(cli, job, r):
    for name in ("a", "b", "c"):
        job(name, "AT", 1, script=FAILING)
    wait_for(lambda: names(cli("jobs", "dead", "--json")) == ["a", "b", "c"])
    assert re.search(r"state +dead\n(?s:.*)no luck", cli("jobs", "show", "a").out)
    r.set("b", "taken")
    status, out, err = cli("jobs", "revive", "--match", "[ab]", "--paused")
    assert (status, out, "'b': BUSYKEY" in err) == (1, "revived a\n", True)
    assert names(cli("jobs", "--state", "paused", "--json")) == ["a"]
    assert cli("jobs", "forget", "c").out == "forgot c\n"
    assert cli("jobs", "revive", "c") == (4, "", "keydbpy: there is no dead letter 'c'\n")


def test_jobs_of_other_databases_are_found(cli, server, job):
    five = server.client(db=5)
    five.execute_command("JOB", "SET", "far", "EVERY", 3_600_000, "EVAL", FAILING, 0)
    five.execute_command("JOB", "SET", "task", "EVERY", 3_600_000, "TASK", "q", "")
    cli("-n", 5, "jobs", "run", "far")
    assert cli("jobs") == (0, "No jobs.\n", "There are some in database 5; see -n and --all-dbs\n")
    job("near")
    listed = [row[:2] for row in cells(cli("jobs", "--all-dbs").out)]
    assert listed == [["DB", "NAME"], ["0", "near"], ["5", "far"], ["5", "task"]]
    assert cells(cli("jobs", "databases").out)[2] == ["5", "2", "0", "1", "0"]
    assert cells(cli("jobs", "queues", "--all-dbs").out)[1][:2] == ["5", "q"]
    assert re.search(r"far \(db 5\) +1 +no luck", cli("top", "--interval", "1ms").out)


def test_a_backfill_can_be_watched_and_cancelled(cli, r):
    r.execute_command("JOB", "SET", "j", "CRON", "@daily", "TZ", "Asia/Tokyo", "TASK", "q", "")
    started = cli("jobs", "backfill", "j", "2026-03-01", "2026-03-07").out
    assert "7 slot(s) from 2026-03-01 00:00:00 JST to 2026-03-07 23:59:59 JST" in started
    assert re.search(r"backfill +[67] slot\(s\) left", cli("jobs", "show", "j").out)
    assert cli("jobs", "backfill", "j", "--cancel", "--json").json()["slots"] in (6, 7)
    assert cli("jobs", "backfill", "j").status == cli("jobs", "backfill", "j", "soon").status == 2


def test_a_job_is_previewed_with_its_own_zone_and_exceptions(cli, job):
    job("j", "CRON", "0 9 * * *", "TZ", "Europe/London", "EXCEPT", "2027-03-27")
    preview = ("jobs", "preview", "--from", "2027-03-27", "--count", 1)
    assert cli(*preview, "j", "--json").json() == [1806220800000]
    assert "2027-03-28 17:00:00 JST" in cli(*preview, "j", "--tz", "Asia/Tokyo").out
    assert cli(*preview, "absent").status == 4


def test_a_local_time_is_read_in_the_given_zone_unless_it_is_doubtful(cli):
    add = ("jobs", "add", "j", "--queue", "q", "--tz", "Europe/London", "--at")
    assert "skip or repeat" in cli(*add, "2999-03-31 01:30").err
    assert "once, at 2999-07-01 09:00:00 BST" in cli(*add, "2999-07-01 09:00").out
    assert "2999-07-01 08:00:00 UTC" in cli("--tz", "UTC", "jobs").out


def test_a_looping_job_is_paused_and_killed_from_the_command_line(run, start_server):
    server = start_server("--busy-reply-threshold", 50, "--server-threads", 2)
    server.client(db=5).execute_command(
        "JOB", "SET", "loop", "EVERY", 10, "EVAL", "redis.call('incr','n') while true do end", 0
    )
    jobs = ("-p", server.port, "-n", 5, "jobs")
    wait_for(lambda: "BUSY" in run(*jobs, "show", "loop").err)
    assert run(*jobs, "pause", "loop") == (0, "paused loop\n", "")
    assert run(*jobs, "kill", "loop").status == 0
    wait_for(lambda: re.search(r"loop +paused .* failed", run(*jobs).out))


def test_events_are_printed_as_they_happen(server, job, r):
    command = [*CLI, "-p", str(server.port), "jobs", "events", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            wait_for(lambda: r.publish("__keydbpy__:jobs", b"\x1b not JSON"))
            job("j", "AT", 1, script=FAILING)
            stray, event = (json.loads(process.stdout.readline()) for _ in range(2))
        finally:
            process.kill()
    assert (stray, event["event"], event["job"]) == ("\x1b not JSON", "failed", "j")
