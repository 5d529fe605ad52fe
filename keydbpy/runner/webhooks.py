"""The handler `http`: posts the payload to one URL, as Standard Webhooks describes."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from urllib.parse import quote

import aiohttp
from standardwebhooks import Webhook

from keydbpy import __version__
from keydbpy.runner.task import KEPT_BYTES, Outcome, Task, failure

_DEFAULT_HEADERS = {"content-type": "application/json", "user-agent": f"keydbpy/{__version__}"}


class Endpoint:
    def __init__(self, url: str, secret: bytes | None, headers: Mapping[str, str]) -> None:
        """The headers' names are in lower case."""
        self._url = url
        self._signer = Webhook(secret) if secret else None
        self._headers = {**_DEFAULT_HEADERS, **headers}

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        # The queue bounds the number of requests and their time.
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
        ) as self._session:
            yield

    async def do(self, task: Task) -> Outcome:
        headers = self._headers | self._facts(task)
        try:
            async with self._session.post(
                self._url, data=task.payload, headers=headers, allow_redirects=False
            ) as response:
                body = await _start_of(response)
        except aiohttp.ClientResponseError as error:
            # Its text has the URL, which may hold a secret.
            return failure(f"the answer is not HTTP: {error.message}")
        except aiohttp.ClientError as error:
            return failure(f"the request failed: {error}")
        status = f"HTTP {response.status}"
        if 200 <= response.status < 300:
            return Outcome(True, status.encode() + (b": " + body if body else b""))
        return failure(status, body, final=response.status == HTTPStatus.GONE)

    def _facts(self, task: Task) -> dict[str, str]:
        identifier = task.id.decode()
        now = datetime.now(UTC)
        facts = {
            "webhook-id": identifier,
            "webhook-timestamp": str(int(now.timestamp())),
            "idempotency-key": identifier,
            "keydbpy-job": quote(task.job, safe=":"),
            "keydbpy-due": str(task.due),
            "keydbpy-attempt": str(task.attempt),
        }
        if self._signer:
            facts["webhook-signature"] = self._signer.sign(identifier, now, task.payload)
        return facts


async def _start_of(response: aiohttp.ClientResponse) -> bytes:
    """The status alone decides the outcome, so a body that breaks off is no failure."""
    body = b""
    with suppress(aiohttp.ClientError):
        while len(body) < KEPT_BYTES and (
            more := await response.content.read(KEPT_BYTES - len(body))
        ):
            body += more
    return body.strip()
