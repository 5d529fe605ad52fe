"""The web application: its addresses, and what every request passes through."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import redis
from aiohttp import web

from keydbpy.cli.dashboard import acting, details, editing, listings, overview, problems
from keydbpy.cli.dashboard.access import Tickets, is_from_own_page, is_own_host
from keydbpy.cli.dashboard.backend import Backend, Login, needs_login
from keydbpy.cli.dashboard.rendering import render
from keydbpy.cli.dashboard.visits import (
    BadRequestError,
    Notice,
    Page,
    Redirect,
    Visit,
    Words,
    address,
    own_path,
)
from keydbpy.cli.failures import CliError
from keydbpy.cluster.layout import Address

Screen = Callable[[Visit], Page | Redirect]
_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_VIEWS: dict[str, Screen] = {
    "/": overview.show,
    "/jobs": listings.jobs,
    "/job": details.show,
    "/dead": listings.dead_letters,
    "/queues": listings.queues,
}
# What `--read-only` takes away.
_FORMS: dict[str, Screen] = {
    "/new": editing.new,
    "/edit": editing.edit,
    "/preview": editing.preview,
    "/backfill": acting.backfill_form,
}
_CHANGES: dict[str, Screen] = {
    "/new": editing.create,
    "/edit": editing.update,
    "/backfill": acting.backfill,
    **{f"/do/{name}": partial(acting.act, name) for name in acting.ACTIONS},
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "keydbpy",
}
_LARGEST_FORM = 16 * 2**20
_MOST_TICKETS = 1000
_LOGIN_SECONDS = 12 * 3600
_NOTICE_SECONDS = 60
# A little over `busy-reply-threshold`, after which the server says which job holds it up.
_VIEW_TIMEOUTS = {"socket_timeout": 8, "socket_connect_timeout": 3}


class Site:
    def __init__(
        self,
        settings: Mapping[str, Any],
        host_names: Collection[str],
        is_exposed: bool,
        is_read_only: bool,
        port: int,
        known: list[Address],
    ) -> None:
        """`is_exposed` says that other machines can reach it, so everyone must log in."""
        self._settings = settings
        self._host_names = host_names
        self._is_exposed = is_exposed
        self._is_read_only = is_read_only
        # Cookies do not tell ports apart.
        self._login_cookie = f"keydbpy-{port}"
        self._notice_cookie = f"keydbpy-{port}-notice"
        self._known = known
        self._logins = Tickets[Login](_MOST_TICKETS, _LOGIN_SECONDS)
        self._links = Tickets[Login](1, _LOGIN_SECONDS)
        self._notices = Tickets[Notice](_MOST_TICKETS, _NOTICE_SECONDS)

    def link_for(self, login: Login) -> str:
        return address("/login", key=self._links.issue(login))

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=_LARGEST_FORM)
        for path, screen in _VIEWS.items():
            app.router.add_get(path, self._handler(screen))
        for add, screens in ((app.router.add_get, _FORMS), (app.router.add_post, _CHANGES)):
            for path, screen in screens.items():
                add(path, self._handler(problems.read_only if self._is_read_only else screen))
        app.router.add_get("/login", self._login_form)
        app.router.add_post("/login", self._log_in)
        app.router.add_post("/logout", self._log_out)
        for asset in Path(__file__).with_name("assets").iterdir():
            app.router.add_get(f"/assets/{asset.name}", partial(_asset, asset))
        app.on_response_prepare.append(_add_headers)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: _Handler) -> web.StreamResponse:
        if not is_own_host(request.headers.get("Host", ""), self._host_names, self._is_exposed):
            text = "The dashboard does not answer to this host name. --allow-host adds one.\n"
            return web.Response(status=421, text=text)
        if request.method not in ("GET", "HEAD") and not is_from_own_page(request.headers):
            return web.Response(status=403, text="Changes must come from the dashboard's pages.\n")
        try:
            return await handler(request)
        except (web.HTTPClientError, BadRequestError) as error:
            return self._respond(request, problems.page_for(error))

    def _handler(self, screen: Screen) -> _Handler:
        async def handle(request: web.Request) -> web.Response:
            return await asyncio.to_thread(self._visit, request, screen, await _form_of(request))

        return handle

    def _visit(self, request: web.Request, screen: Screen, form: Words) -> web.Response:
        is_view = request.method != "POST"
        settings = {**self._settings, **(_VIEW_TIMEOUTS if is_view else {})}
        with Backend(
            settings, self._login_of(request), not self._is_exposed, self._known
        ) as backend:
            try:
                answer = screen(Visit(backend, _query_of(request), form))
            except redis.AuthenticationError:
                back = request.raw_path if is_view else form["back"]
                notice = None if is_view else Notice("Nothing was changed: log in first.", True)
                answer = Redirect(address("/login", next=None if back == "/" else back), notice)
            except (redis.RedisError, CliError) as error:
                answer = problems.page_for(error, is_change=not is_view)
                answer.values["is_live"] = answer.status == 503 and screen in _VIEWS.values()
            counts = None
            if isinstance(answer, Page) and answer.status in (200, 404):
                with suppress(redis.RedisError):
                    counts = backend.databases
            return self._respond(request, answer, counts, backend.gaps.values())

    async def _login_form(self, request: web.Request) -> web.Response:
        query = _query_of(request)
        if "key" not in query:
            return self._respond(request, _login_page(query["next"]))
        login = self._links.find(query["key"], keep=False)
        if login is not None:
            return self._admit(request, login, "/")
        if self._login_of(request) is not None:
            return self._respond(request, Redirect("/"))
        return self._respond(request, _login_page("/", error="That link has been used up."))

    async def _log_in(self, request: web.Request) -> web.Response:
        form = await _form_of(request)
        login = Login(form["user"].strip() or "default", form["password"])
        error = await asyncio.to_thread(self._refusal_of, login)
        if error:
            return self._respond(request, _login_page(form["next"], form["user"], error))
        return self._admit(request, login, own_path(form["next"]))

    async def _log_out(self, request: web.Request) -> web.Response:
        self._logins.find(request.cookies.get(self._login_cookie, ""), keep=False)
        response = self._respond(request, Redirect("/login"))
        response.del_cookie(self._login_cookie)
        return response

    def _refusal_of(self, login: Login) -> str:
        settings = {**self._settings, **_VIEW_TIMEOUTS}
        try:
            # A server that has lost its password would take any.
            if self._is_exposed and not needs_login(settings, self._known):
                return "The server has no password now, so no one can log in here."
            with Backend(settings, login, is_open=False, known=self._known) as backend:
                backend.check()
        except (redis.AuthenticationError, UnicodeError):
            return "Wrong user or password."
        except redis.RedisError as error:
            return problems.cause_of(error)
        return ""

    def _admit(self, request: web.Request, login: Login, path: str) -> web.Response:
        self._logins.find(request.cookies.get(self._login_cookie, ""), keep=False)
        response = self._respond(request, Redirect(path))
        _set_cookie(request, response, self._login_cookie, self._logins.issue(login))
        return response

    def _login_of(self, request: web.Request) -> Login | None:
        return self._logins.find(request.cookies.get(self._login_cookie, ""))

    def _respond(
        self,
        request: web.Request,
        answer: Page | Redirect,
        counts: object = None,
        gaps: Iterable[str] = (),
    ) -> web.Response:
        if isinstance(answer, Redirect):
            response = web.Response(status=303, headers={"Location": answer.to})
            if answer.notice:
                key = self._notices.issue(answer.notice)
                _set_cookie(request, response, self._notice_cookie, key)
            return response
        # A page that updates itself must not use up another's notice.
        key = "" if "X-Update" in request.headers else request.cookies.get(self._notice_cookie, "")
        login = self._login_of(request)
        frame = {
            "here": request.raw_path,
            "user": login and login.user,
            "may_act": not self._is_read_only,
            "notice": self._notices.find(key, keep=False),
            "counts": counts,
            "gaps": [problems.sentence(gap) for gap in gaps],
        }
        body = render(answer.template, frame | answer.values)
        return web.Response(
            status=answer.status, body=body, content_type="text/html", charset="utf-8"
        )


def _login_page(following: str, user: str = "", error: str = "") -> Page:
    values = {"following": own_path(following), "typed_user": user, "error": error}
    return Page("login.html", values, 403 if error else 200)


def _query_of(request: web.Request) -> Words:
    return Words(request.raw_path.partition("?")[2])


async def _form_of(request: web.Request) -> Words:
    return Words((await request.read()).decode("utf-8", "surrogateescape"))


def _set_cookie(request: web.Request, response: web.Response, name: str, value: str) -> None:
    is_https = request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(name, value, httponly=True, samesite="Lax", secure=is_https or None)


async def _asset(path: Path, request: web.Request) -> web.FileResponse:
    return web.FileResponse(path, headers={"Cache-Control": "no-cache"})


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
