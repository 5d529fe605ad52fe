import math

import pytest

from keydbpy.cli.dashboard import listings
from keydbpy.cli.dashboard.backend import Backend, Place, Search
from keydbpy.cli.dashboard.visits import Visit, Words, ref_from


def names_on(page):
    return [ref_from(box["value"]).name.decode() for box in page.all("input", name="job")]


@pytest.fixture
def many(server):
    """120 jobs in database 0 and 30 in database 2. Every third is tagged."""
    for db, numbers in ((0, range(120)), (2, range(120, 150))):
        requests = server.client(db=db).pipeline(transaction=False)
        for number in numbers:
            tag = ("TAG", "third") if number % 3 == 0 else ()
            requests.execute_command(
                "JOB", "SET", f"job:{number}", "CRON", "@yearly", *tag, "TASK", f"q{number}", ""
            )
        requests.execute()
    return [f"job:{number}" for number in range(150)]


@pytest.fixture
def backend(server):
    with Backend({"port": server.port, "host": "127.0.0.1", "protocol": 2}, None, True) as backend:
        yield backend


def test_pages_hold_every_job_once_in_the_order_of_their_names(visitor, many):
    page, seen = visitor.get("/jobs"), []
    while following := page.all("a", rel="next"):
        seen += names_on(page)
        page = visitor.get(following[0]["href"])
    assert seen + names_on(page) == many
    assert "101 to 150 of 150" in page.text == visitor.get("/jobs?page=9").text


def test_filters_combine(visitor, many, send):
    send("PAUSE", "job:12")
    send("PAUSE", "job:13")
    assert names_on(visitor.get("/jobs?q=B:12&tag=third&db=2")) == many[120:130:3]
    assert names_on(visitor.get("/jobs?state=paused&tag=third")) == ["job:12"]
    assert "Nothing matches" in visitor.get("/jobs?state=held").text


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("[1]", ["a[1]"]), ("%3F", ["why?"]), ("%5C", ["c:\\d"]), ("A*", ["a1", "a[1]"]),
        ("%C3%A9", ["é"]), ("%C3%89", ["é"]), ("%C3%9F", []),
    ],
)  # fmt: skip
def test_a_search_is_plain_text_but_for_the_star(visitor, job, query, found):
    for name in ("a1", "a[1]", "why?", "c:\\d", "é", "ba"):
        job(name)
    assert names_on(visitor.get(f"/jobs?q={query}")) == found


@pytest.mark.parametrize("seconds", [0, math.inf])
@pytest.mark.parametrize("tag", [None, b"third"])
def test_a_search_goes_on_where_it_stopped_whether_full_or_out_of_time(backend, many, tag, seconds):
    place, seen = Place(), []
    while place is not None:
        refs, place = backend.find(Search([0, 2], tag=tag), place, 7, seconds)
        assert len(refs) == 7 or place is None or (not seconds and len(refs) < 7)
        seen += [ref.name.decode() for ref in refs]
    assert sorted(seen) == sorted(many[:: 3 if tag else 1])


def test_jobs_too_many_to_sort_are_paged_by_cursor(backend, many, monkeypatch):
    monkeypatch.setattr(listings, "MOST_SORTED", 100)
    monkeypatch.setattr(listings, "_SEARCH_SECONDS", math.inf)
    link, pages = "/jobs?", []
    while link:
        values = listings.jobs(Visit(backend, Words(link.partition("?")[2]), Words(""))).values
        pages.append([job["name"].decode() for job in values["jobs"]])
        assert values["position"] is None
        link = values["later"]
    assert list(map(len, pages[:3])) == [50, 50, 50]
    assert sorted(name for page in pages for name in page) == sorted(many)


def test_queues_are_paged(visitor, many):
    assert len(visitor.get("/queues").all("b")) == 50
    last = visitor.get("/queues?page=3")
    assert "q149 db 2" in last.text and not last.all("a", rel="next")
