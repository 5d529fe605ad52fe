import pytest

from tests.support.servers import wait_for

YES = {"confirmed": "yes"}


def test_remove_spares_a_key_that_is_no_longer_a_job(visitor, job, r):
    job("j")
    r.set("now-text", "kept")
    page = visitor.post("/do/remove", {"job": ["0:j", "0:now-text"]} | YES)
    assert "Removed j. now-text: No such job." in page.text
    assert r.keys() == [b"now-text"]


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("pause", "Select at least one job"),
        ("pause?name=absent", "absent: No such key"),
        ("kill?name=j", "has no run under way"),
        ("discard?name=j", "No such dead letter"),
        ("run?name=j", "j: Broken"),
    ],
)
def test_a_refusal_is_told_once(visitor, job, path, said):
    job("j", script="error('broken', 0)")
    page = visitor.post(f"/do/{path}", YES | {"back": "/queues"})
    assert said in page.text and page.all("p", id="notice")[0]["class"] == "notice bad"
    assert said not in visitor.get("/queues").text


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ({"first": ""}, "This is needed"),
        ({"first": "2020-02-30"}, "is not a date"),
        ({"first": "2020-01-02", "last": "2020-01-01"}, "ends before it starts"),
        ({"first": "2020-01-01", "last": "2999-01-01"}, "still to come"),
        ({"first": "2020-01-01 01:00", "last": "2020-01-01 02:00"}, "no slot in this range"),
        ({"due": "1969-12-31 09:00"}, "before 1970"),
        ({"due": "soon"}, "is not a time"),
    ],
)
def test_a_backfill_with_a_mistake_runs_nothing(visitor, job, send, form, said):
    job("j", "CRON", "@daily")
    page = visitor.post("/backfill?name=j", form)
    assert page.status == 422 and said in page.text
    assert send("INFO", "j")["runs"] == 0


def test_a_backfill_shows_its_progress_and_can_be_cancelled(visitor, send):
    send("SET", "j", "CRON", "@daily", "TASK", "q", "")
    page = visitor.post("/backfill?name=j", {"first": "2020-01-01", "last": "2020-01-09"})
    assert "Backfilling 9 slots." in page.text and "slots left" in page.text
    assert "Cancel the backfill of j?" in visitor.post("/do/cancel?name=j").text
    assert send("INFO", "j")["backfill"]
    visitor.post("/do/cancel?name=j", YES)
    assert send("INFO", "j")["backfill"] is None


def test_a_missed_range_is_offered_as_a_backfill_of_just_its_slots(visitor, send):
    send("SET", "j", "EVERY", 20, "TASK", "q", "")
    wait_for(lambda: send("INFO", "j")["missed"] > 1)
    send("PAUSE", "j")
    [link] = visitor.get("/job?name=j").all("a", **{"class": "button small"})[-1:]
    form = {has["name"]: has["value"] for has in visitor.get(link["href"]).all("input")}
    visitor.post(link["href"], {field: form[field] for field in ("first", "last")})
    missed, backfill = send("HISTORY", "j", "STATUS", "missed"), send("INFO", "j")["backfill"]
    assert (backfill["from"], backfill["to"]) in [(row["due"], row["through"]) for row in missed]


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ("+@scripting", "ACL failure in script: User ann has no permissions to run the 'type'"),
        ("+del +type +eval", "Removed j."),
        ("+del +type +@transaction", "Removed j."),
    ],
)
def test_removing_needs_the_rights_that_the_manual_names(visitor, job, user, r, rules, said):
    job("j")
    user("~*", *rules.split())
    visitor.post("/login", {"user": "ann", "password": "secret"})
    assert said in visitor.post("/do/remove?name=j", YES).text
    assert r.exists("j") == ("Removed" not in said)


def test_a_job_that_holds_the_server_up_is_named_and_can_be_stopped(visitor, job, send, configure):
    configure("busy-reply-threshold", 20)
    job('loops "on"', "EVERY", 10, script="while true do end")
    page = wait_for(lambda: (page := visitor.get("/")).status == 503 and page)
    pause, kill = [has["formaction"] for has in page.all("button") if "formaction" in has]
    visitor.post(pause)
    assert "Killed the run of" in visitor.post(kill, YES).text
    assert send("INFO", 'loops "on"')["state"] == b"paused"


def test_a_job_that_has_ended_still_shows_how(visitor, job, r):
    job("once", "IN", 0)
    wait_for(lambda: not r.exists("once"))
    assert "The job ended: completed" in visitor.get("/job?name=once").text
    assert "none of these" in visitor.get("/job?name=once&status=failed").text
    assert visitor.get("/job?name=never").status == 404
