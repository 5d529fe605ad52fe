"""Starts the dashboard: checks the server and the address, and serves until a signal."""

import asyncio
import ipaddress
import re
import signal
import socket
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import redis
from aiohttp import web

from keydbpy.cli import connecting
from keydbpy.cli.dashboard.backend import Backend, Login, needs_login
from keydbpy.cli.dashboard.site import Site
from keydbpy.cli.failures import CliError
from keydbpy.cli.remote import is_busy
from keydbpy.cluster.layout import Address

# Pages that wait for a busy server must leave room for the request that kills its job.
_PAGES_AT_ONCE = 32
_LONGEST_LINE = 256 * 1024
_STOP_SECONDS = 2


def run(options: Namespace) -> None:
    if options.json:
        raise CliError("the dashboard serves pages, not JSON")
    if not all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in options.allow_host):
        raise CliError("--allow-host takes a name such as jobs.example.com, without scheme or port")
    host, port = _host_and_port(options.listen)
    settings = connecting.settings_from(options)
    login = None
    if settings.get("username") or settings["password"]:
        login = Login(settings.get("username") or "default", settings["password"] or "")
    known: list[Address] = []
    _check_server(options, Backend(settings, login, is_open=True, known=known))
    with _naming_the_address(options.listen):
        family, _, _, _, place = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    ip = ipaddress.ip_address(place[0])
    is_exposed = not ip.is_loopback or bool(options.allow_host)
    if is_exposed and not needs_login(settings, known):
        raise CliError(
            "the server has no password, so the dashboard serves only this machine; set "
            "requirepass, or leave out --allow-host and listen on 127.0.0.1"
        )
    with _naming_the_address(options.listen):
        listener = socket.create_server(place, family=family)
    with listener:
        host, port = socket.gethostname() if ip.is_unspecified else host, listener.getsockname()[1]
        names = {name.lower() for name in ("localhost", host, *options.allow_host)}
        site = Site(settings, names, is_exposed, options.read_only, port, known)
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        lines = [f"The dashboard is at {url}/"]
        if login is not None:
            lines.append(f"This logs in as {login.user}, once: {url}{site.link_for(login)}")
        if not ip.is_loopback:
            lines.append("Passwords cross the network unencrypted, unless a proxy adds HTTPS.")
        asyncio.run(_serve(site, listener, lines))


def _check_server(options: Namespace, backend: Backend) -> None:
    """A server that wants a password, or that a job holds up, is no reason not to start."""
    try:
        with connecting.connect(options), backend:
            backend.check()
    except redis.AuthenticationError:
        if backend.login is not None:
            raise
    except redis.ResponseError as error:
        if not is_busy(error):
            raise


def _host_and_port(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 2**16):
        raise CliError("--listen takes HOST:PORT, such as 127.0.0.1:8379 or [::1]:8379")
    return host.strip("[]") or "127.0.0.1", int(port)


@contextmanager
def _naming_the_address(text: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise CliError(f"cannot listen on {text}: {cause.partition(' (')[0]}") from None


async def _serve(site: Site, listener: socket.socket, greeting: list[str]) -> None:
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(_PAGES_AT_ONCE))
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopped.set)
    runner = web.AppRunner(
        site.application(),
        access_log=None,
        shutdown_timeout=_STOP_SECONDS,
        max_line_size=_LONGEST_LINE,
        max_field_size=_LONGEST_LINE,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        print(*greeting, sep="\n", flush=True)
        await stopped.wait()
    finally:
        await runner.cleanup()
