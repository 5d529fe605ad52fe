"""The TOML file that says what a runner does with each queue's tasks."""

import base64
import os
import pwd
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from yarl import URL

from keydbpy.cli import tables
from keydbpy.cli.failures import Mistakes
from keydbpy.cli.times import parse_duration
from keydbpy.runner.children import Guard, Launcher
from keydbpy.runner.functions import Function
from keydbpy.runner.link import Sentinels
from keydbpy.runner.programs import Program
from keydbpy.runner.task import Handler, Queue
from keydbpy.runner.webhooks import Endpoint

_MOST_QUEUES = 1000
_MOST_CONCURRENCY = 1000
_LONGEST_QUEUE_NAME = 256
_LEASE_MS = 30_000
_SHORTEST_LEASE_MS, _LONGEST_LEASE_MS = 100, 86_400_000
_HTTP_TIMEOUT_MS = 30_000
_SENTINEL_PORT = 26379
_SCRIPT_START = 256
_OPTIONS_OF = {
    "command": {"env", "directory", "user"},
    "http": {"secret", "headers"},
    "python": {"env", "directory", "user", "interpreter"},
}
_OF_JOBS = {"cron", "every", "tz", "payload", "retries", "backoff", "overlap"}
_OWN_HEADERS = re.compile(r"(webhook|keydbpy)-.*|idempotency-key|content-length|transfer-encoding")
_SYNONYMS = {
    **dict.fromkeys(("cmd", "exec", "program", "run", "shell"), "command"),
    **dict.fromkeys(("url", "webhook"), "http"),
    **dict.fromkeys(("function", "callable"), "python"),
    **dict.fromkeys(("workers", "threads", "processes"), "concurrency"),
    **dict.fromkeys(("cwd", "dir", "workdir"), "directory"),
    "environment": "env",
    "venv": "interpreter",
}
_SERVER_SYNONYMS = {
    **dict.fromkeys(("host", "port", "db", "user"), "url"),
    **dict.fromkeys(("master", "service"), "primary"),
}
_CONNECTION_FLAGS = {
    "url": "url",
    "password": "password",
    "cacert": "ssl_ca_certs",
    "cert": "ssl_certfile",
    "key": "ssl_keyfile",
}


@dataclass(frozen=True)
class RunnerFile:
    queues: list[Queue]
    # As the command line's connection flags would give them.
    connection: dict[str, str]
    sentinels: Sentinels | None


def read(path: Path, guard: Guard) -> RunnerFile:
    document = tables.load(path)
    reading = _Reading(path.absolute().parent, guard)
    mistakes = Mistakes()
    for name in document.keys() - {"server", "queues"}:
        mistakes.add(f"{path}: unexpected '{name}': the tables are [server] and [queues.NAME]")
    server: dict[str, Any] = {}
    with mistakes.at(f"{path}: [server]"):
        server = reading.server(document.get("server", {}))
    named = document.get("queues")
    if not isinstance(named, dict) or not named:
        mistakes.add(f"{path}: no queues: each is a table named [queues.NAME]")
        named = {}
    elif len(named) > _MOST_QUEUES:
        mistakes.add(f"{path}: one runner serves at most {_MOST_QUEUES} queues")
    queues = []
    for name, table in named.items():
        with mistakes.at(f"{path}: queue '{name}'"):
            queues.append(reading.queue(name, table))
    mistakes.raise_any()
    connection = {flag: server[name] for name, flag in _CONNECTION_FLAGS.items() if name in server}
    sentinels = None
    if "sentinels" in server:
        sentinels = Sentinels(
            server["sentinels"], server["primary"], server.get("sentinel-password")
        )
    return RunnerFile(queues, connection, sentinels)


class _Reading:
    def __init__(self, directory: Path, guard: Guard) -> None:
        self._directory = directory
        self._guard = guard
        # What all queues' processes inherit. A variable that the file names is a secret of the
        # place that names it, and is taken out.
        self._inherited = dict(os.environ)
        self._inherited.pop("REDISCLI_AUTH", None)

    def server(self, table: object) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise ValueError('it must be a table, with a line such as url = "redis://host"')
        readers: dict[str, tables.Reader] = {
            **dict.fromkeys(("url", "password", "sentinel-password"), self._setting),
            **dict.fromkeys(("cacert", "cert", "key"), lambda value: str(self._path(value))),
            "sentinels": _addresses,
            "primary": tables.text,
        }
        mistakes = Mistakes()
        values = tables.read_options(table, readers, _SERVER_SYNONYMS, mistakes)
        if "sentinels" in table and "primary" not in table:
            mistakes.add("sentinels needs primary, the name under which they watch it")
        for option in ("primary", "sentinel-password"):
            if option in table and "sentinels" not in table:
                mistakes.add(f"{option} goes only with sentinels")
        mistakes.raise_any()
        return values

    def queue(self, name: str, table: Any) -> Queue:
        readers: dict[str, tables.Reader] = {
            "command": _command,
            "http": lambda value: _url(self._setting(value)),
            "python": _function_name,
            "concurrency": _concurrency,
            "lease": _lease,
            "timeout": parse_duration,
            "env": self._variables,
            "directory": tables.text,
            "user": _user,
            "interpreter": tables.text,
            "secret": lambda value: _secret(self._setting(value)),
            "headers": self._headers,
        }
        tables.check_table("queues", name, table, readers)
        mistakes = Mistakes()
        if not 0 < len(name.encode()) <= _LONGEST_QUEUE_NAME:
            mistakes.add(f"a queue's name has 1 to {_LONGEST_QUEUE_NAME} bytes")
        for option in sorted(table.keys() & _OF_JOBS):
            mistakes.add(f"{option} is an option of a job, and goes in a job file")
        table = {option: value for option, value in table.items() if option not in _OF_JOBS}
        values = tables.read_options(table, readers, _SYNONYMS, mistakes)
        meant = {tables.meant_option(option, readers, _SYNONYMS) for option in table}
        tables.check_one_of("a queue", tuple(_OPTIONS_OF), set(table), meant, mistakes)
        for option in table:
            kinds = [kind for kind, options in _OPTIONS_OF.items() if option in options]
            if kinds and not meant.intersection(kinds):
                mistakes.add(f"{option} goes only with {' or '.join(kinds)}")
        if values.keys() & _OPTIONS_OF:
            with mistakes.at():
                handler = self._handler(values)
        mistakes.raise_any()
        timeout = values.get("timeout", _HTTP_TIMEOUT_MS if "http" in values else 0)
        lease = values.get("lease", _LEASE_MS)
        return Queue(name, handler, values.get("concurrency", 1), lease, timeout)

    def _handler(self, values: dict[str, Any]) -> Handler:
        if "http" in values:
            headers = values.get("headers", {})
            if "authorization" in headers and URL(values["http"]).user is not None:
                raise ValueError("headers: the URL has a user, which is an Authorization header")
            return Endpoint(values["http"], values.get("secret"), headers)
        launcher = self._launcher(values)
        if "command" in values:
            program, *arguments = values["command"]
            return Program([_program("command", program, launcher), *arguments], launcher)
        named = values.get("interpreter")
        interpreter = None if named is None else _program("interpreter", named, launcher)
        return Function(values["python"], interpreter, launcher, values.get("concurrency", 1))

    def _launcher(self, values: dict[str, Any]) -> Launcher:
        user = values.get("user")
        login = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name} if user else {}
        directory = self._path(_at_home(values.get("directory", ""), user))
        if not os.path.isdir(directory):
            raise ValueError(f"directory: there is no directory {directory}")
        if user and user.pw_uid == os.geteuid():
            user = None
        own = login | values.get("env", {})
        return Launcher(self._guard, directory, self._inherited, own, user)

    def _path(self, value: object) -> Path:
        return self._directory / os.path.expanduser(tables.text(value))

    def _setting(self, value: object) -> str:
        if not isinstance(value, dict):
            return tables.text(value)
        if list(value) != ["env"]:
            raise ValueError('it must be text, or { env = "NAME" }')
        name = tables.text(value["env"])
        if name not in os.environ:
            raise ValueError(f"the environment has no variable {name}")
        self._inherited.pop(name, None)
        return os.environ[name]

    def _settings(self, table: object, name_pattern: str) -> dict[str, str]:
        if not isinstance(table, dict):
            raise ValueError('it must be a table, such as { NAME = "value" }')
        mistakes, settings = Mistakes(), {}
        for name, value in table.items():
            with mistakes.at(name):
                if not re.fullmatch(name_pattern, name):
                    raise ValueError("that is not a valid name")
                settings[name] = self._setting(value)
        mistakes.raise_any()
        return settings

    def _variables(self, table: object) -> dict[str, str]:
        return self._settings(table, r"[^=\0]+")

    def _headers(self, table: object) -> dict[str, str]:
        headers = self._settings(table, r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
        for name, value in headers.items():
            if _OWN_HEADERS.fullmatch(name.lower()):
                raise ValueError(f"{name}: the runner sets this header")
            if not value.isprintable():
                raise ValueError(f"{name}: it has a line break or another control character")
        return {name.lower(): value for name, value in headers.items()}


def _command(value: object) -> list[str]:
    if not isinstance(value, list) or not value:
        raise ValueError('it must be a list, such as ["pg_dump", "shop"] or ["sh", "-c", "a | b"]')
    if not all(isinstance(word, str) for word in value):
        raise ValueError("each word must be in quotes")
    return list(map(tables.text, value))


def _at_home(path: str, user: pwd.struct_passwd | None) -> str:
    if user and path.partition("/")[0] == "~":
        return user.pw_dir + path[1:]
    return os.path.expanduser(path)


def _program(option: str, written: str, launcher: Launcher) -> str:
    program = _at_home(written, launcher.user)
    folders = [launcher.directory / part for part in os.get_exec_path(launcher.environment())]
    if "/" in program:
        if not (found := shutil.which(str(launcher.directory / program))):
            raise ValueError(f"{option}: {launcher.directory / program} is not an executable file")
    elif not (found := shutil.which(program, path=os.pathsep.join(map(str, folders)))):
        hint = "; each word is an item of its own" if " " in program else ""
        raise ValueError(f"{option}: there is no program '{program}' on the PATH{hint}")
    if fault := _fault_of_script(found):
        raise ValueError(f"{option}: {found} {fault}")
    return program


def _fault_of_script(path: str) -> str:
    """The system would only say that it finds no such file, or does not know its format."""
    try:
        with open(path, "rb") as file:
            start = file.read(_SCRIPT_START)
    except OSError:
        return ""
    if not start.startswith(b"#!"):
        return "" if b"\0" in start else "does not start with a line such as #!/bin/sh"
    if start.partition(b"\n")[0].endswith(b"\r"):
        return "has Windows line ends (CRLF); save it with LF"
    return ""


def _function_name(value: object) -> str:
    name = tables.text(value)
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name):
        raise ValueError(f"'{name}' is not module:function, such as app.reports:nightly")
    return name


def _url(text: str) -> str:
    """Its errors do not quote the URL, which may hold a secret."""
    try:
        url = URL(text)
        valid = url.scheme in ("http", "https") and bool(url.host) and url.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", text):
        raise ValueError("it must be a URL such as https://example.com/hook, with no spaces")
    return text


def _secret(text: str) -> bytes:
    encoded = text.strip().removeprefix("whsec_").rstrip("=")
    try:
        secret = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        secret = b""
    if not secret:
        raise ValueError("it must be whsec_ and then base64, as from `openssl rand -base64 32`")
    return secret


def _user(value: object) -> pwd.struct_passwd:
    try:
        user = pwd.getpwnam(tables.text(value))
    except KeyError:
        raise ValueError(f"this machine has no user '{value}'") from None
    if os.geteuid() not in (0, user.pw_uid):
        raise ValueError(f"only a runner that is root can act as '{value}'")
    return user


def _concurrency(value: object) -> int:
    number = tables.count(value)
    if not 1 <= number <= _MOST_CONCURRENCY:
        raise ValueError(f"it must be from 1 to {_MOST_CONCURRENCY}")
    return number


def _lease(value: object) -> int:
    lease = parse_duration(value)
    if not _SHORTEST_LEASE_MS <= lease <= _LONGEST_LEASE_MS:
        raise ValueError("it must be from 100ms to 1d")
    return lease


def _addresses(value: object) -> list[tuple[str, int]]:
    addresses = []
    for item in tables.listed(value):
        parts = urlsplit(f"//{tables.text(item)}")
        if not parts.hostname or parts.netloc != item or "@" in parts.netloc:
            raise ValueError("each must be host:port")
        addresses.append((parts.hostname, parts.port or _SENTINEL_PORT))
    if not addresses:
        raise ValueError('it needs an address, as in ["10.0.0.1:26379"]')
    return addresses
