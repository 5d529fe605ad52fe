"""Follows a page of the manual as its reader would.

A block that starts with a comment naming a file is that file. In a `console` block, `$ ` starts a
command, and its output follows. Times, durations and ids may differ, and `...` stands for anything.
"""

import io
import re
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path

from keydbpy.cli.main import main
from tests.support.runners import Runner
from tests.support.servers import free_port, wait_for

_FILE_NAME = re.compile(r"(?:#!.*\n)?(?:#|--) (\w+\.\w+|crontab)\n")
_VARYING = re.compile(
    r"(?P<time>2027-03-01 \d\d:\d\d:\d\d UTC)"
    r"|(?P<id>\b[0-9a-f]{16}[-0-9a-f]*)"
    r"|(?P<distance>\bin (?:\d+(?:ms|[dhms]))+\b)"
    r"|(?P<duration>\b(?:[\d.]+(?:us|ms|[dhms]))+\b)"
    r"|(?P<space> +)|(?P<rest>\.\.\.)|(?P<plain>.)"
)
_PATTERNS = {
    "time": r"\S+ \S+ \S+",
    "id": r"[-0-9a-f]+",
    "distance": r"(?:in \w+|\w+ ago|due)",
    "duration": r"[\w.]+",
    "space": " +",
    "rest": ".*",
}
# These only look, so they are repeated until the work that they show has happened.
_LOOKING = re.compile(r"keydbpy jobs($| --| (history|show|dead|queues))")


def follow(text, server, directory, replacements=()):
    """The working directory must be `directory`. Returns the number of commands."""
    ports = {"6379": str(server.port), "8000": str(free_port())}
    text = re.sub(r"\b(6379|8000)\b", lambda found: ports[found[0]], text)
    for old, new in replacements:
        text = text.replace(old, new)
    commands = 0
    with ExitStack() as background:
        for kind, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
            if named := _FILE_NAME.match(block):
                (directory / named[1]).write_text(block)
            for example in re.split(r"^\$ ", block, flags=re.M)[1:] if kind == "console" else ():
                command, _, expected = example.partition("\n")
                commands += 1
                if command.endswith("&"):
                    _start(shlex.split(command[:-1]), server, directory, background, ports["8000"])
                else:
                    _check(command, expected, server)
    return commands


def _start(words, server, directory, background, endpoint_port):
    if words[:2] == ["keydbpy", "runner"]:
        runner = background.enter_context(Runner(directory / words[2], "-p", server.port))
        runner.wait_for_log("taking tasks from")
    else:
        assert words[0] == "python3"
        process = background.enter_context(subprocess.Popen([sys.executable, *words[1:]]))
        background.callback(process.kill)
        wait_for(lambda: _is_listening(int(endpoint_port)), "the page's endpoint")


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _check(command, expected, server):
    pattern = "".join(map(_line_pattern, expected.splitlines()))
    seen = []

    def is_as_shown():
        seen[:] = [_output(shlex.split(command), server)]
        return re.fullmatch(pattern, seen[0])

    try:
        wait_for(is_as_shown, seconds=30 if _LOOKING.match(command) else -1)
    except TimeoutError:
        raise AssertionError(f"$ {command}\nshould give\n{expected}but gave\n{seen[0]}") from None


def _line_pattern(line):
    if line == "...":
        return r"(?:.*\n)*"
    parts = (_PATTERNS.get(part.lastgroup, re.escape(part[0])) for part in _VARYING.finditer(line))
    return "".join(parts) + "\n"


def _output(words, server):
    if words[0] == "echo" and words[-2] == ">":
        Path(words[-1]).write_text(" ".join(words[1:-2]) + "\n")
        return ""
    if words[0] == "redis-cli":
        client = server.client(decode_responses=True)
        client.response_callbacks.clear()
        return f"{client.execute_command(*words[1:])}\n"
    assert words[0] == "keydbpy"
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
        main(["-p", str(server.port), *words[1:]])
    return output.getvalue()
