import tomllib
from pathlib import Path

import pytest

from keydbpy.cli.crontab import command_and_input

CRONTAB = r"""
SHELL=/bin/bash
GREETING = " hello, # world "
MAILTO=ops@example.com

# Dump the shop
30 2 * * *	cd /srv && nice -n 5 /opt/bin/backup.sh shop-$(date +\%F) # kept
CRON_TZ='asia/tokyo'
RANDOM_DELAY=5
GREETING=
  @hourly /opt/bin/backup.sh
0 22 * * Mon-Fri mail -s "It's late" joe%Joe,%%Go home. 100\%
"""


@pytest.fixture
def imported(run):
    def import_(text, *flags):
        Path("crontab").write_bytes(text.encode() if isinstance(text, str) else text)
        return run("jobs", "import-crontab", "crontab", "--tz", "Europe/London", *flags)

    return import_


def written(name, section):
    return tomllib.loads(Path(name).read_text())[section]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_line_becomes_a_job_and_a_queue(imported, encoding, line_end):
    status, out, _ = imported(CRONTAB.replace("\n", line_end).encode(encoding))
    assert status == 0
    assert "! line 4: MAILTO: no mail is sent" in out
    jobs, queues = written("jobs.toml", "jobs"), written("runner.toml", "queues")
    assert list(jobs) == list(queues) == ["cron:backup", "cron:backup-2", "cron:mail"]
    assert jobs["cron:backup"] == {
        "cron": "30 2 * * *",
        "tz": "Europe/London",
        "queue": "cron:backup",
        "note": "Dump the shop",
        "tags": ["crontab"],
    }
    command = "cd /srv && nice -n 5 /opt/bin/backup.sh shop-$(date +%F) # kept"
    assert queues["cron:backup"] == {
        "command": ["/bin/bash", "-c", command],
        "directory": "~",
        "env": {"SHELL": "/bin/bash", "GREETING": " hello, # world "},
    }
    mail = jobs["cron:mail"]
    assert (mail["tz"], mail["jitter"]) == ("Asia/Tokyo", "5m")
    assert mail["payload"] == "Joe,\n\nGo home. 100%\n"
    assert queues["cron:mail"]["env"]["GREETING"] == ""
    assert Path("runner.toml").stat().st_mode & 0o077 == 0


def test_the_two_files_are_accepted_as_they_are(imported, cli):
    imported(CRONTAB)
    assert cli("jobs", "apply", "jobs.toml").status == 0
    assert cli("jobs", "apply", "jobs.toml", "--check").status == 0
    assert cli("runner", "runner.toml", "--check").status == 0


@pytest.mark.parametrize(
    ("text", "command", "given"),
    [
        (r"a \%b\n", r"a %b\n", ""),
        (r"a\\%b", "a\\\\", "b\n"),
        ("a%", "a", ""),
        ("a%b%", "a", "b\n"),
        ("a \\", "a \\", ""),
    ],
)
def test_percent_signs_mean_what_they_do_to_cron(text, command, given):
    assert command_and_input(text) == (command, given)


def test_lines_that_cannot_be_carried_over_are_named(imported):
    lines = [
        b"@reboot start",
        b"# caf\xe9",
        b"* * * * * true",
        b"61 * * * * late",
        b"0~30 * * * * random",
        b"* * * * short",
        b"* * * * * caf\xe9",
        b"0 0 30 2 * never",
        b"0 0 12 * * ? quartz",
        b"0 0 9 * * MON-FRI spring",
        b"@every 5m go",
        b"* * * * * rm -r cache \\",
        b"CRON_TZ=Mars/Olympus",
        b"* * * * * elsewhere",
    ]
    status, _, err = imported(b"\n".join(lines))
    assert (status, list(written("jobs.toml", "jobs"))) == (5, ["cron:true"])
    causes = {1: "@reboot", 4: "minute", 5: "random", 6: "five time", 7: "UTF-8", 8: "never"}
    causes |= {9: "more than five", 10: "more than five", 11: "@every", 12: "backslash", 14: "Mars"}
    for line, (number, cause) in zip(err.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"keydbpy: crontab: line {number} is left out: ") and cause in line


def test_what_cron_too_would_misread_is_pointed_out(imported):
    status, out, _ = imported("PATH=$PATH:/opt\n@daily tar cf $(date +%F).tar .\n@daily 7z a b")
    assert status == 0
    assert "! line 1: PATH: as in cron, $PATH is not expanded" in out
    assert "! line 2: as in cron, % ends the command" in out


def test_a_column_of_users_is_never_guessed(imported, run):
    assert "line 2: 'nobody' looks like a user" in imported("@daily ls -l\n@daily nobody ls").err
    text = "17 * * * *\troot\tcd / && run-parts --report /etc/cron.hourly\n"
    assert "line 1: 'root' looks like a user; give --system" in imported(text).err
    assert imported(text, "--system").status == 0
    [queue] = written("runner.toml", "queues").values()
    assert (queue["user"], queue["command"][2][:4]) == ("root", "cd /")
    Path("cron.d").mkdir()
    Path("crontab").rename("cron.d/parts")
    assert run("jobs", "import-crontab", "cron.d/parts", "--to", "new", "--tz", "UTC").status == 0
    assert written("new/runner.toml", "queues") == {"cron:run-parts": queue}


def test_no_file_is_replaced_unasked_or_written_for_nothing(imported):
    assert imported("# nothing yet").err == "keydbpy: crontab: there is no job to import\n"
    Path("runner.toml").write_text("precious")
    assert imported(CRONTAB).err == "keydbpy: runner.toml exists; --force replaces it\n"
    assert not Path("jobs.toml").exists()
    assert imported(CRONTAB, "--force", "--json").json()["jobs"][0] == "cron:backup"
