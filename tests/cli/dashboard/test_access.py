import re
import socket

import pytest

from keydbpy.cli.dashboard.access import Tickets, is_own_host
from keydbpy.cli.dashboard.acting import ACTIONS
from tests.support.dashboards import Dashboard
from tests.support.servers import ROOT

ANN = {"user": "ann", "password": "secret"}
CHANGES = ["/new", "/edit", "/backfill", *(f"/do/{name}" for name in ACTIONS)]


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_change_from_another_site_is_refused(visitor, job, send, headers):
    job("j")
    for path in [*CHANGES, "/login", "/logout"]:
        assert visitor.post(f"{path}?name=j", {"confirmed": "yes"}, headers).status == 403
    assert send("INFO", "j")["state"] == b"active"


def test_no_action_is_taken_by_a_get(visitor, job, send):
    job("j")
    assert {visitor.get(f"/do/{name}?name=j&confirmed=yes").status for name in ACTIONS} == {405}
    assert send("INFO", "j")["runs"] == 0


def test_a_request_for_another_host_name_is_refused(visitor):
    for path in ("/", "/assets/style.css", "/login"):
        assert visitor.get(path, Host="elsewhere.example").status == 421
        assert visitor.get(path, Host=f"localhost:{visitor.port}").status == 200


@pytest.mark.parametrize(
    ("host", "on_loopback", "exposed"),
    [
        ("127.0.0.1:1", True, True), ("[::1]:1", True, True), ("Jobs.Example.:443", True, True),
        ("192.0.2.1", False, True), ("127.0.0.1.example", False, False), ("", False, False),
        ("a@jobs.example", False, False), ("[", False, False), ("x:y", False, False),
    ],
)  # fmt: skip
def test_hosts_are_the_names_given_and_addresses_that_can_be_ours(host, on_loopback, exposed):
    verdicts = [is_own_host(host, {"jobs.example"}, is_exposed) for is_exposed in (False, True)]
    assert verdicts == [on_loopback, exposed]


def test_every_answer_forbids_foreign_and_inline_code(visitor):
    for path in ("/", "/nowhere", "/assets/page.js"):
        policy = visitor.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize(
    "back", ["//elsewhere.example", "/\\elsewhere.example", "/\r\nX: y", "x:y"]
)
def test_a_form_leads_back_only_to_the_dashboard(visitor, job, back):
    job("j")
    assert (
        "Paused j. Everything is on time" in visitor.post("/do/pause?name=j", {"back": back}).text
    )


@pytest.mark.parametrize(
    "path",
    [
        "/job", "/job?name=j&db=-1", "/jobs?state=odd", "/jobs?page=x", "/jobs?from=1.2",
        "/jobs?db=" + "9" * 30, "/?span=year", "/jobs?q=" + "x" * 300, "/?" + "a=1&" * 1001,
    ],
    ids=lambda path: path[:20],
)  # fmt: skip
def test_an_address_that_no_page_makes_gets_a_clear_refusal(visitor, path):
    page = visitor.get(path)
    assert page.status == 400 and "cannot take this request" in page.text


def test_a_user_sees_and_does_only_what_its_rules_allow(visitor, job, send, user):
    job("ann:mine")
    job("theirs", script="return 'classified'")
    user("~ann:*", "+job", "-job|resume", "-job|trend")
    overview = visitor.post("/login", ANN).text
    assert "Nothing is wrong in what you may see" in overview and "INFO" in overview
    listing = visitor.get("/jobs").text
    assert "ann:mine" in listing and "theirs" not in listing and "may not read 1" in listing
    for path in ("/job?name=theirs", "/edit?name=theirs"):
        assert visitor.get(path).status == 403
    answer = visitor.post("/do/pause", {"job": ["0:ann:mine", "0:theirs"]})
    assert "Paused ann:mine. theirs: No permissions" in answer.text
    assert "no permissions" in visitor.post("/do/resume?name=ann:mine").text
    assert visitor.post("/do/remove?name=ann:mine", {"confirmed": "yes"}).status == 403
    assert [send("INFO", name)["state"] for name in ("ann:mine", "theirs")] == [
        b"paused",
        b"active",
    ]


def test_the_manuals_viewer_sees_everything_and_changes_nothing(visitor, server, user):
    server.client(db=1).execute_command("JOB", "SET", "j", "CRON", "@yearly", "TASK", "q", "")
    manual = (ROOT / "docs/dashboard.md").read_text()
    user(*re.search(r"SETUSER viewer (.*)", manual)[1].split())
    assert "Everything is on time" in visitor.post("/login", ANN).text
    for path in ("/jobs", "/job?db=1&name=j", "/queues", "/dead"):
        page = visitor.get(path)
        assert page.status == 200 and "this user" not in page.text.lower()
    assert "no permissions" in visitor.post("/do/run?db=1&name=j").text


def test_a_user_who_may_only_schedule_can_create_a_task_but_no_script(visitor, send, user):
    user("~*", "+job|schedule", "+job|info")
    visitor.post("/login", ANN)
    form = {"name": "j", "when": "every", "every": "1h", "script": "return 1", "queue": "q"}
    assert "no permissions" in visitor.post("/new", form | {"what": "script"}).text
    assert "Created j." in visitor.post("/new", form | {"what": "queue"}).text
    assert send("INFO", "j")["user"] == b"ann"


def test_a_login_ends_with_its_password_and_a_form_then_keeps_its_text(visitor, r, user):
    user("~*", "+@all")
    assert "Log out" in visitor.post("/login", ANN).text
    r.execute_command("ACL SETUSER", "ann", "resetpass", ">other")
    assert visitor.get("/jobs").all("input", name="next")[0]["value"] == "/jobs"
    form = visitor.post("/new", {"name": "j", "when": "in", "in": "1h", "queue": "typed"})
    assert "logged out" in form.text and form.all("input", name="queue", value="typed")


@pytest.mark.slow
def test_a_dashboard_for_other_machines_needs_a_login_and_a_password(start_server):
    server = start_server("--requirepass", "pw")
    with Dashboard(server, "--allow-host", "jobs.example", "-a", "pw") as dashboard:
        visitor, other = dashboard.visitor(), dashboard.visitor()
        assert visitor.get("/login", Host="jobs.example").status == 200
        for path in ("/", "/jobs", "/job?name=j", "/queues", "/dead", "/new"):
            assert visitor.get(path).all("input", type="password")
        assert "Wrong user or password" in visitor.post("/login", {"password": "guess"}).text
        assert "No jobs yet" in visitor.post("/login", {"password": "pw"}).text
        cookies = dict(visitor.cookies)
        visitor.post("/logout")
        visitor.cookies = cookies
        assert visitor.get("/").all("input", type="password")

        link = re.search(r"/login\?key=\S+", dashboard.log())[0]
        assert "No jobs yet" in other.get(link).text
        assert "used up" in visitor.get(link).text

        server.client(password="pw").config_set("requirepass", "")
        assert visitor.get("/").all("input", type="password")
        assert "has no password now" in visitor.post("/login", {"password": "any"}).text


def test_read_only_offers_no_action_and_accepts_none(server, job, send):
    job("j")
    with Dashboard(server, "--read-only") as dashboard:
        visitor = dashboard.visitor()
        for path in ("/", "/jobs", "/job?name=j", "/queues", "/dead"):
            page = visitor.get(path)
            assert page.status == 200 and not re.search(r'"/(do|new|edit|backfill)', page.html)
        for path in CHANGES:
            assert visitor.post(f"{path}?name=j", {"confirmed": "yes"}).status == 403
        assert visitor.get("/new").status == 403
        dashboard.process.terminate()
        assert dashboard.process.wait() == 0
    assert send("INFO", "j")["state"] == b"active"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--listen", "0.0.0.0:0"], "has no password"),
        (["--listen", "127.0.0.1:0", "--allow-host", "jobs.example"], "has no password"),
        (["--listen", "127.0.0.1"], "HOST:PORT"),
        (["--listen", "127.0.0.1:70000"], "HOST:PORT"),
        (["--allow-host", "https://jobs.example"], "without scheme or port"),
        (["--json"], "not JSON"),
    ],
)
def test_it_refuses_to_start_with_the_cause(cli, flags, message):
    status, out, err = cli("dashboard", *flags)
    assert (status, out) == (2, "") and message in err


def test_it_refuses_a_port_in_use_a_wrong_password_and_no_server(cli, run, server):
    assert "already in use" in cli("dashboard", "--listen", f"127.0.0.1:{server.port}").err
    assert cli("dashboard", "--user", "nobody", "-a", "guess").status == 3
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert run("-p", closed.getsockname()[1], "dashboard").status == 3


def test_tickets_end_when_idle_and_the_longest_unused_makes_room():
    now = [0]
    tickets = Tickets(2, 10, lambda: now[0])
    first, second = tickets.issue("first"), tickets.issue("second")
    now[0] = 9
    assert tickets.find(first) == "first"
    third = tickets.issue("third")
    now[0] = 18
    assert [tickets.find(key) for key in (first, second)] == ["first", None]
    now[0] = 20
    assert [tickets.find(key) for key in (first, third)] == ["first", None]
