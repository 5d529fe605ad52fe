"""Runs the pages' examples. In a `redis` block, `> ` starts a command and its reply follows."""

import re
import runpy

import hiredis
import pytest

from keydbpy.protocol.words import split_words
from tests.support.manual import follow
from tests.support.servers import ROOT

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])


def examples_in(page):
    for block in re.findall(r"^```redis\n(.*?)^```", page.read_text(), re.M | re.S):
        for example in re.split(r"^> ", block, flags=re.M)[1:]:
            command, *expected = example.strip().splitlines()
            yield command, expected


def lines_of(reply):
    if isinstance(reply, dict):
        reply = [part for pair in reply.items() for part in pair]
    if isinstance(reply, list):
        return [line for part in reply for line in lines_of(part)] or ["(empty)"]
    if isinstance(reply, Exception):
        return [f"(error) {reply}"]
    if isinstance(reply, bytes):
        return reply.decode(errors="replace").splitlines() or [""]
    return ["(nil)" if reply is None else str(reply)]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples_in(page))], ids=lambda page: page.name
)
def test_the_examples_give_the_replies_that_they_show(start_server, page):
    sock = start_server().socket()
    reader = hiredis.Reader()
    for command, expected in examples_in(page):
        sock.sendall(hiredis.pack_command(tuple(split_words(command.encode()))))
        while (reply := reader.gets()) is False:
            reader.feed(sock.recv(65536))
        if expected == ["..."]:
            assert not isinstance(reply, Exception), command
        else:
            assert lines_of(reply) == expected, command


@pytest.mark.parametrize(
    "page",
    # tools/real-apps follows the one that needs other libraries.
    [page for page in PAGES if "```console" in page.read_text() and page.stem != "task-queues"],
    ids=lambda page: page.name,
)
def test_the_commands_print_what_the_page_shows(server, r, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        assert follow(page.read_text(), server, tmp_path)
    finally:
        r.function_flush()


def test_links_between_pages_lead_somewhere():
    links = [
        (page.name, page.parent / (target or page.name), anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link[1].exists()] == []
    assert [link for link in links if link[2] and link[2] not in anchors_in(link[1])] == []


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.compiled
def test_the_list_of_the_module_apis_functions_is_current():
    render = runpy.run_path(str(ROOT / "tools" / "module_api.py"))["render"]
    assert (ROOT / "docs" / "module-api.md").read_text() == render(), "run tools/module_api.py"


def test_the_command_list_is_current():
    render = runpy.run_path(str(ROOT / "tools" / "command_list.py"))["render"]
    assert (ROOT / "docs" / "commands.md").read_text() == render(), "run tools/command_list.py"
