import pytest

from keydbpy.cli.dashboard.forms import read_definition, values_of
from keydbpy.cli.definition import Definition
from tests.support.scheduling import at

GOOD = {"name": "j", "when": "cron", "cron": "@daily", "what": "script", "script": "return 1"}
EVERYTHING = Definition(
    b"j", cron=b"0 9 * * MON", tz=b"Europe/London", except_=(b"2037-12-25",),
    start=at("2037-10-25 01:30"), until=at("2038-01-01 00:00") + 1, limit=4, jitter=1500,
    misfire=b"all", overlap=b"wait", retries=2, timeout=0, pause_after=3, history=50, paused=True,
    note="café".encode(), tags=(b"a", b"b c"), queue=b"q", payload=b"\n{\n\t1\n}\n",
)  # fmt: skip


@pytest.mark.parametrize(
    "definition",
    [
        EVERYTHING,
        Definition(b"j", at=0, function=b"f", keys=(b" k ", b"l"), args=(b"", b"1")),
        Definition(b"j", every=1, script=b"return '\xff'", keys=(b"",), args=(b"a\nb", b"\\xff")),
        Definition(b"j", at=2**53, queue=b" q", payload=b"a\r\nb\0", tags=(b"a,b",), note=b"a\nb"),
        Definition(b"j", at=5000, script=b"", args=(b"a", b"")),
    ],
)
def test_a_definition_comes_back_from_its_form_unchanged(definition):
    sent = {name: text.replace("\n", "\r\n") for name, text in values_of(definition).items()}
    assert read_definition(b"j", sent) == (definition, {})


@pytest.mark.parametrize(
    ("field", "text", "others"),
    [
        ("name", " ", {}), ("name", "taken", {}), ("db", "16", {}), ("db", "x", {}),
        ("cron", "0 25 * * *", {}), ("cron", "0 0 1 1 ? 2001", {}), ("tz", "Mars/Olympus", {}),
        ("every", "0", {"when": "every"}), ("every", "99999999999999d", {"when": "every"}),
        ("at", "tomorrow", {"when": "at"}), ("at", "1969-01-01", {"when": "at"}),
        ("until", "2020-01-01", {}), ("except", "Christmas", {}), ("limit", "0", {}),
        ("script", "return (", {}), ("function", "absent", {"what": "function"}),
        ("queue", "q" * 257, {"what": "queue"}), ("note", "n" * 1025, {}), ("tags", "t" * 65, {}),
        ("backoff", "", {"retries": "2"}), ("retries", "1001", {"backoff": "1s"}),
        ("history", "0", {}), ("timeout", "5", {}),
    ],
    ids=lambda value: str(value)[:12],
)  # fmt: skip
def test_a_mistake_marks_its_own_field_and_stores_nothing(visitor, r, field, text, others):
    r.set("taken", "text")
    page = visitor.post("/new", GOOD | others | {field: text})
    marked = [
        has for tag in ("input", "textarea") for has in page.all(tag) if "aria-invalid" in has
    ]
    assert (page.status, [has["name"] for has in marked]) == (422, [field]), page.text
    assert marked[0].get("value", text) == text
    assert r.keys() == [b"taken"]


def form_of(page):
    return {has["name"]: has["value"] for has in page.all("input") if "checked" in has} | {
        has["name"]: has["value"]
        for has in page.all("input")
        if has.get("type") in (None, "hidden")
    }


def test_an_edit_leaves_a_paused_one_shot_paused(visitor, send):
    send("SET", "j", "IN", 3_600_000, "TASK", "q", "")
    send("PAUSE", "j")
    before = send("INFO", "j")
    visitor.post("/edit?name=j", form_of(visitor.get("/edit?name=j")) | {"note": "later"})
    after = send("INFO", "j")
    assert (after["note"], after["state"], after["at"]) == (b"later", b"paused", before["at"])


@pytest.mark.parametrize(
    ("before", "meanwhile", "state"),
    [("RESUME", "PAUSE", b"paused"), ("PAUSE", "RESUME", b"active")],
)
def test_an_edit_keeps_what_was_done_to_a_one_shots_pause_meanwhile(
    visitor, send, before, meanwhile, state
):
    send("SET", "j", "IN", 3_600_000, "TASK", "q", "")
    send(before, "j")
    form = form_of(visitor.get("/edit?name=j"))
    send(meanwhile, "j")
    visitor.post("/edit?name=j", form | {"note": "mine"})
    assert [send("INFO", "j")[field] for field in ("note", "state")] == [b"mine", state]


def test_an_edit_asks_before_it_starts_over_a_one_shot_that_a_runner_has(visitor, send):
    send("SET", "j", "IN", 0, "TASK", "q", "")
    form = form_of(visitor.get("/edit?name=j")) | {"note": "mine"}
    send("TAKE", "q", "BLOCK", 5000)
    page = visitor.post("/edit?name=j", form)
    assert "a runner has begun" in page.text and send("INFO", "j")["note"] is None
    visitor.post(
        "/edit?name=j", form | {"overwrite": page.all("button", name="overwrite")[0]["value"]}
    )
    assert send("INFO", "j")["note"] == b"mine"


def test_only_a_field_of_bytes_can_travel_as_hex():
    form = GOOD | {"when": "every", "every": "1s", "exact-every": "00"}
    assert read_definition(b"j", form)[0].every == 1000


def test_an_edit_does_not_bring_back_a_removed_job_unless_asked(visitor, send, r):
    send("SET", "j", "EVERY", 3_600_000, "TASK", "q", "")
    form = form_of(visitor.get("/edit?name=j"))
    r.delete("j")
    assert "has ended or been removed" in visitor.post("/edit?name=j", form).text
    assert not r.exists("j")
    visitor.post("/edit?name=j", form | {"overwrite": ""})
    assert send("INFO", "j")["queue"] == b"q"


def test_the_preview_keeps_to_start_exceptions_limit_and_the_slots_of_an_edited_job(visitor, send):
    def slots(query):
        return [int(has["data-ms"]) for has in visitor.get(f"/preview?{query}").all("time")]

    bounds = "tz=Asia/Tokyo&start=2037-01-01&except=2037-01-02&limit=2"
    assert slots(f"when=cron&cron=0+9+*+*+*&{bounds}") == [
        at(f"2037-01-0{d} 00:00") for d in (1, 3)
    ]
    assert slots("when=every&every=1h&start=2037-01-01&until=2037-01-01T02:30") == [
        at("2037-01-01 01:00"),
        at("2037-01-01 02:00"),
    ]
    send("SET", "j", "EVERY", 3_600_000, "TASK", "q", "")
    assert slots("name=j&when=every&every=1h")[0] == send("INFO", "j")["next-run"]
