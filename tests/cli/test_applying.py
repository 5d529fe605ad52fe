import re
from pathlib import Path

import pytest

FILE = """
[jobs.cleanup]
cron = "0 3 * * *"
tz = "europe/london"
file = "lua/cleanup.lua"
keys = ["sessions"]
args = [100, "old"]
retries = 2
backoff = "5s"

[jobs."roll.up"]
every = "1h"
jitter = "1m"
misfire = "SKIP"
script = '''
local n = 1
return n
'''

[jobs.launch]
at = 2999-01-01T09:00:00.250+01:00
script = "return 1"
paused = true
"""
GOOD = '[jobs.good]\nevery = "1h"\nscript = "return 1"\n'


@pytest.fixture
def apply(cli, tmp_path):
    """Applies a file from another directory than the current one."""
    (tmp_path / "repo/lua").mkdir(parents=True)
    (tmp_path / "repo/lua/cleanup.lua").write_text("return 'cleaned'\n")

    def apply_(text, *flags):
        Path("repo/jobs.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return cli("jobs", "apply", "repo/jobs.toml", *flags)

    return apply_


def info(r, name):
    """The reply is a flat list before redis-py 8."""
    reply = r.execute_command("JOB", "INFO", name)
    return reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))


def changes(r):
    return r.info("persistence")["rdb_changes_since_last_save"]


def test_a_file_becomes_jobs_and_applying_it_again_changes_nothing(apply, cli, r):
    assert apply(FILE).out.endswith("3 added, 0 changed, 0 removed, 0 unchanged\n")
    cleanup, launch, roll_up = cli("jobs", "--json").json()
    assert (cleanup["schedule"], cleanup["args"]) == (
        "CRON 0 3 * * * TZ Europe/London",
        ["100", "old"],
    )
    assert (cleanup["retry-attempts"], cleanup["retry-backoff"]) == (2, 5000)
    assert (launch["at"], launch["state"]) == (32472172800250, "paused")
    assert (roll_up["jitter"], roll_up["misfire"]) == (60_000, "skip")
    before = changes(r)
    assert apply(FILE).out == "0 added, 0 changed, 0 removed, 3 unchanged\n"
    assert changes(r) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_means_the_same(apply, encoding):
    apply(FILE)
    saved = (FILE + "\n \n\n").replace("\n", "\r\n").encode(encoding)
    assert apply(saved).out == "0 added, 0 changed, 0 removed, 3 unchanged\n"


def test_a_dry_run_shows_the_difference_and_changes_nothing(apply, job, r):
    apply(FILE)
    job("stray")
    before = changes(r)
    edited = FILE.replace('"1h"', '"90m"').replace("n = 1", "n = 2").replace("jitter", "#") + GOOD
    assert apply(edited, "--dry-run", "--prune").out.splitlines() == [
        "~ roll.up",
        "    every: 1h -> 1h30m",
        "    jitter: 1m -> (none)",
        "    script:",
        "    @@ -1,2 +1,2 @@",
        "    -local n = 1",
        "    +local n = 2",
        "     return n",
        "+ good",
        "- stray",
        "Dry run: 1 to add, 1 to change, 1 to remove, 2 unchanged",
    ]
    assert changes(r) == before


def test_prune_removes_only_jobs_and_only_those_that_match(apply, job, r):
    job("app:old")
    job("other")
    r.set("app:data", 1)
    assert apply(GOOD).status == 0
    assert r.dbsize() == 4
    steps = apply(GOOD, "--prune", "--match", "app:*", "--json").json()["jobs"]
    assert [(step["name"], step["action"]) for step in steps] == [
        ("good", "keep"),
        ("app:old", "remove"),
    ]
    assert sorted(r.keys()) == [b"app:data", b"good", b"other"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('[jobs.bad]\nevery = "1h"\nscript = "retur 1"', "compiling"),
        ('[jobs.bad]\ncron = "0 0 30 2 *"\nscript = "return 1"', "never"),
        ('[jobs.bad]\ncron = "@daily"\ntz = "Mars/Olympus"\nscript = "return 1"', "zone"),
        ('[jobs.bad]\nevery = "1h"\nfunction = "missing"', "Function not found"),
        ('[jobs.bad]\nevery = "1h"\nfunction = ""', "Function not found"),
        ('[jobs.bad]\nname = "data"\nevery = "1h"\nscript = "return 1"', "holds a string"),
    ],
)
@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_one_job_that_the_server_refuses_stops_all(apply, job, r, bad, cause, flags):
    job("stray")
    r.set("data", 1)
    status, _, err = apply(GOOD + bad, "--prune", *flags)
    assert status == 1
    assert err.startswith(
        ("keydbpy: repo/jobs.toml: job 'bad': ", "keydbpy: repo/jobs.toml: job 'data': ")
    )
    assert cause in err
    assert sorted(r.keys()) == [b"data", b"stray"]


def test_a_user_who_may_not_prune_changes_nothing(apply, job, r):
    job("stray")
    r.execute_command("ACL", "SETUSER", "deploy", "on", ">pw", "~*", "+@all", "-del")
    try:
        login = ("--user", "deploy", "-a", "pw")
        assert "may not remove" in apply(GOOD, "--prune", *login).err
        assert r.keys() == [b"stray"]
        assert apply(GOOD, *login).status == 0
        assert info(r, "good")[b"user"] == b"deploy"
    finally:
        r.acl_deluser("deploy")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\r\n", "the file is empty"),
        ("# later", "no jobs"),
        ('[jobs.a]\nevery =\xa0"1h"', r'line 2, column 8): every =\xa0"1h"'),
        ("[job.a]", "unexpected 'job'"),
        ("[[jobs]]", "each job is a table named [jobs.NAME]"),
        ("[jobs.a\n", "line 1"),
        (b"\n# caf\xe9\n[jobs]", "line 2 is not UTF-8"),
        ("[jobs]\na = 1", "job 'a': a job is a table"),
        (GOOD.replace("good", "a.b"), 'needs quotes: [jobs."a.b"]'),
        (
            GOOD.replace("every", "Every"),
            "job 'good': unknown option 'Every'; did you mean 'every'?",
        ),
        (GOOD.replace('"1h"', "60"), "job 'good': every: '60' is not a duration"),
        (GOOD + 'cron = "@daily"', "exactly one of every, at, cron and in"),
        (GOOD + 'payload = "x"', "payload goes only with queue"),
        (GOOD + 'except = ["25/12/2027"]', "except: '25/12/2027' is not a date"),
        (GOOD + "until = 2999-01-01T00:00:00", "until: '2999-01-01 00:00:00' needs"),
        (GOOD + "until = 1900000000", "too small for Unix time in milliseconds"),
        (GOOD + 'keys = "k"', "keys: it must be a list"),
        (GOOD + "args = [1.50]", "args: 1.5 must be in quotes"),
        (GOOD + 'paused = "no"', "paused: it must be true or false"),
        (GOOD + "retries = 3", "retries needs backoff"),
        (GOOD.replace("script", "file"), "job 'good': cannot read repo/return 1"),
        (
            GOOD + GOOD.replace("good", "b") + 'name = "good"',
            "job 'b': an earlier job has the same",
        ),
    ],
)
def test_a_mistake_is_reported_with_its_file_job_and_cause(apply, job, r, text, message):
    job("stray")
    status, out, err = apply(text, "--prune")
    assert (status, out, r.keys()) == (2, "", [b"stray"])
    assert err.startswith("keydbpy: repo/jobs.toml: ")
    assert message in err


def test_a_job_whose_time_has_passed_does_not_come_back(apply, r):
    past = GOOD.replace('every = "1h"', "at = 2020-01-01T00:00:00Z")
    assert apply(past).out.startswith("! good (skipped: its time has passed)\n")
    assert r.execute_command("JOB", "HISTORY", "good") == r.keys() == []


def test_a_pause_by_hand_outlasts_apply(apply, cli):
    apply(GOOD)
    cli("jobs", "pause", "good")
    apply(GOOD.replace("return 1", "return 2"))
    assert [(j["state"], j["script"]) for j in cli("jobs", "--json").json()] == [
        ("paused", "return 2")
    ]


def test_an_export_matches_its_server_and_recreates_it_whatever_the_bytes(apply, cli, job, r):
    apply(FILE)
    job(b"\xff", words=(1, b"\x00k", b"a\r\nb", "é\n", "'''\"\"\"\\"))
    job(r"\xff", "EVERY", 86_400_001, "START", 5, "UNTIL", 2**53, "RETRY", 1, 0, "PAUSED")
    job("limited", "CRON", "@daily", "LIMIT", 3, "TIMEOUT", 0, script=b"return '\xe9'")
    r.execute_command("KEYDB.CRON", "keydb", "REPEAT", 3_600_000, "return 1")
    cli("jobs", "pause", "keydb")
    exported = cli("jobs", "export").out
    assert apply(exported, "--prune").out == "0 added, 0 changed, 0 removed, 7 unchanged\n"
    r.flushdb()
    assert apply(exported).status == 0
    assert cli("jobs", "export").out == exported
    assert info(r, b"\xff")[b"args"][:2] == [b"a\r\nb", "é\n".encode()]


def test_an_export_of_no_jobs_can_be_applied(apply, cli):
    assert apply(cli("jobs", "export").out).status == 0


def test_a_zone_or_an_interval_inside_a_calendar_is_applied_once(apply):
    jobs = """
    jobs.a = {cron = "CRON_TZ=Asia/Tokyo 0 18 * * ?", script = "return 1"}
    jobs.b = {cron = "@every 5m", script = "return 1"}
    """
    assert apply(jobs).out.endswith("2 added, 0 changed, 0 removed, 0 unchanged\n")
    assert apply(jobs).out == "0 added, 0 changed, 0 removed, 2 unchanged\n"


def test_a_misleading_step_is_warned_of(apply, cli):
    warning = "*/90 is not every 90 minutes"
    assert warning in apply('jobs.a = {cron = "*/90 * * * *", script = "return 1"}').err
    assert warning in cli("jobs").err
    assert warning in cli("jobs", "resume", "a").err
    assert warning in cli("jobs", "show", "a").out


TASK = """
[jobs.report]
cron = "0 6 * * *"
except = [2999-12-26, "2999-12-25"]
queue = "reports"
payload = { day = 2027-03-01, regions = ["süd"] }
overlap = "WAIT"
history = 50
pause-after = 3
note = "for the board"
tags = ["shop", "daily", "shop"]

[jobs.soon]
in = "1h"
queue = "reports"
"""
LIBRARY = """
[libraries.shop]
code = '''#!lua name=shop
redis.register_function('tidy', function() return 1 end)'''
[jobs.tidy]
every = "1h"
function = "tidy"
"""


@pytest.fixture
def libraries(r):
    """The code of each library, by name."""
    r.function_flush()
    yield lambda: re.findall(r"name=(\w+)\\n.*?return (\d)", str(r.function_list(withcode=True)))
    r.function_flush()


def test_a_task_and_its_options_are_applied_once_and_exported(apply, cli, r):
    assert apply(TASK).status == 0
    report = info(r, "report")
    assert report[b"payload"].decode() == '{"day": "2027-03-01", "regions": ["süd"]}'
    assert (report[b"overlap"], report[b"history"], report[b"pause-after"]) == (b"wait", 50, 3)
    assert report[b"except"] == [b"2999-12-25", b"2999-12-26"]
    assert (report[b"note"], report[b"tags"]) == (b"for the board", [b"daily", b"shop"])
    assert apply(TASK).out == "0 added, 0 changed, 0 removed, 2 unchanged\n"
    exported = cli("jobs", "export").out
    r.flushdb()
    apply(exported)
    assert cli("jobs", "export").out == exported
    assert "soon" not in cli("jobs", "export", "--tag", "shop").out


def test_check_gives_status_5_for_any_difference_and_changes_nothing(apply, job, r):
    assert (apply(GOOD, "--check").status, r.dbsize()) == (5, 0)
    apply(GOOD)
    job("stray")
    assert apply(GOOD, "--check").status == 0
    assert (apply(GOOD, "--check", "--prune").status, r.dbsize()) == (5, 2)


def test_prune_goes_by_tag(apply, job, r):
    job("old", "EVERY", 3_600_000, "TAG", "shop")
    job("other")
    apply(GOOD, "--prune", "--tag", "shop")
    assert sorted(r.keys()) == [b"good", b"other"]


def test_several_files_are_one_change_and_all_their_mistakes_are_reported(cli, r):
    Path("a.toml").write_text(GOOD + '[jobs.x]\ncron = "@daily"\ntimezone = "UTC"\nlimit = "y"')
    Path("b.toml").write_text(GOOD)
    assert cli("jobs", "apply", "a.toml", "b.toml", "c.toml").err.splitlines() == [
        "keydbpy: a.toml: job 'x': unknown option 'timezone'; did you mean 'tz'?",
        "keydbpy: a.toml: job 'x': limit: 'y' is not a whole number",
        "keydbpy: a.toml: job 'x': a job needs exactly one of file, script, function and queue",
        "keydbpy: b.toml: job 'good': an earlier job has the same name, in a.toml",
        "keydbpy: cannot read c.toml: No such file or directory",
    ]
    for name in "ac":
        Path(f"{name}.toml").write_text(GOOD.replace("good", name).replace("return", "retur"))
    refused = cli("jobs", "apply", "a.toml", "b.toml", "c.toml").err.splitlines()
    assert [line.split(": ")[1:3] for line in refused] == [
        ["a.toml", "job 'a'"],
        ["c.toml", "job 'c'"],
    ]
    assert r.dbsize() == 0
    Path("a.toml").write_text(TASK)
    assert (cli("jobs", "apply", "a.toml", "b.toml", "--prune").status, r.dbsize()) == (0, 3)


def test_a_library_goes_with_its_jobs_through_export_and_apply(apply, cli, r, libraries):
    assert (apply(LIBRARY, "--dry-run").status, libraries()) == (0, [])
    assert apply(LIBRARY).out.startswith("+ library shop\n+ tidy\n")
    exported = cli("jobs", "export").out
    assert apply(exported, "--check").status == 0
    r.flushdb()
    r.function_flush()
    apply(exported)
    assert cli("jobs", "run", "tidy").out == "1\n"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (" end)", ")", "library 'shop': Error compiling"),
        ("'tidy', ", "'renamed', ", "job 'tidy': Function not found"),
        ("name=shop", "name=other", "its first line must be #!lua name=shop"),
        ('"1h"', '"0s"', "job 'tidy': "),
    ],
)
def test_a_refused_file_leaves_the_old_library(apply, libraries, old, new, cause):
    apply(LIBRARY)
    status, _, err = apply(LIBRARY.replace("return 1", "return 2").replace(old, new))
    assert status and cause in err
    assert libraries() == [("shop", "1")]


def test_a_user_who_may_not_send_lua_applies_tasks(apply, cli, job, r):
    job("stray")
    rights = ["+@all", "-eval", "-evalsha", "-job|set", "-keydb.cron"]
    r.execute_command("ACL", "SETUSER", "planner", "on", ">pw", "~*", *rights)
    try:
        login = ("--user", "planner", "-a", "pw")
        assert "job 'good'" in apply(TASK + GOOD, "--prune", *login).err
        assert (apply(TASK, "--dry-run", *login).status, r.keys()) == (0, [b"stray"])
        assert apply(TASK, "--prune", *login).status == 0
        assert cli("jobs", "add", "more", "--in", "1h", "--queue", "q", *login).status == 0
        assert sorted(r.keys()) == [b"more", b"report", b"soon"]
    finally:
        r.acl_deluser("planner")
