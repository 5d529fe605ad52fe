"""Who may ask: host names, other sites' forms, and logins."""

import ipaddress
import secrets
import threading
import time
from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

from yarl import URL

T = TypeVar("T")


def is_own_host(header: str, names: Collection[str], any_address: bool) -> bool:
    """Another site can point a name of its own at this machine, and then read what is served."""
    try:
        host = (URL(f"http://{header}").raw_host or "").lower().removesuffix(".")
        if "@" in header:
            return False
        return host in names or ipaddress.ip_address(host).is_loopback or any_address
    except ValueError:
        return False


def is_from_own_page(headers: Mapping[str, str]) -> bool:
    """Browsers set both headers themselves. They send the first only over HTTPS or to loopback."""
    if "Sec-Fetch-Site" in headers:
        return headers["Sec-Fetch-Site"] == "same-origin"
    host = headers.get("Host", "").lower()
    return headers.get("Origin", "").lower() in (f"http://{host}", f"https://{host}")


class Tickets(Generic[T]):
    """Values under keys that cannot be guessed. The one that was used longest ago goes first.

    The lock keeps `_held` in order of last use.
    """

    def __init__(
        self, most: int, idle_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._most = most
        self._idle_seconds = idle_seconds
        self._clock = clock
        self._lock = threading.Lock()
        self._held: dict[str, tuple[float, T]] = {}

    def issue(self, value: T) -> str:
        key = secrets.token_urlsafe(32)
        with self._lock:
            self._held[key] = (self._clock(), value)
            if len(self._held) > self._most:
                del self._held[next(iter(self._held))]
        return key

    def find(self, key: str, keep: bool = True) -> T | None:
        with self._lock:
            entry = self._held.pop(key, None)
            if entry is None or self._clock() - entry[0] > self._idle_seconds:
                return None
            if keep:
                self._held[key] = (self._clock(), entry[1])
            return entry[1]
