"""The values of one server's settings."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar, cast

from keydbpy.config import settings
from keydbpy.config.setting import DECLARED, Setting

T = TypeVar("T")


class ConfigError(Exception):
    """The server cannot start as configured. The message is one line for the user."""


class Config:
    """Read from any thread. Once the server runs, changed only with every lock held."""

    def __init__(self) -> None:
        for module in pkgutil.iter_modules(settings.__path__):
            importlib.import_module(f"{settings.__name__}.{module.name}")
        self.settings = DECLARED
        self._values: dict[Setting[Any], Any] = {}
        self._watchers: dict[Setting[Any], list[Callable[[Any], None]]] = {}

    def __getitem__(self, setting: Setting[T]) -> T:
        return cast(T, self._values.get(setting, setting.default))

    def watch(self, setting: Setting[T], apply: Callable[[T], None]) -> None:
        """Call `apply` now and at every change. It may refuse one by raising `ValueError`."""
        self._watchers.setdefault(setting, []).append(apply)
        apply(self[setting])

    def set(self, setting: Setting[T], value: T) -> None:
        """If a watcher refuses the value, the old one is put back and the error is raised."""
        old = self[setting]
        try:
            self._apply(setting, value)
        except ValueError:
            self._apply(setting, old)
            raise

    def _apply(self, setting: Setting[T], value: T) -> None:
        self._values[setting] = value
        for apply in self._watchers.get(setting, ()):
            apply(value)
