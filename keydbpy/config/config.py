"""The values of one server's settings."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from keydbpy.config import settings
from keydbpy.config.files import Directive
from keydbpy.config.inert import INERT
from keydbpy.config.setting import DECLARED, Setting

T = TypeVar("T")


class RefusedValueError(ValueError):
    """A watcher could not apply a setting's new value."""

    def __init__(self, setting: Setting[Any], reason: str) -> None:
        super().__init__(reason)
        self.setting = setting


class Config:
    """Read from any thread. Once the server runs, changed only with every lock held."""

    def __init__(self) -> None:
        for module in pkgutil.iter_modules(settings.__path__):
            importlib.import_module(f"{settings.__name__}.{module.name}")
        # By name and by alias.
        self.settings = {
            name: inert for inert in INERT for name in (inert.name, *inert.aliases)
        } | DECLARED
        # The absolute path of the config file, if there is one.
        self.file = ""
        # Lines that are not settings: `user`, `rename-command` and `loadmodule`.
        self.user_lines: list[Directive] = []
        self.rename_lines: list[Directive] = []
        self.module_lines: list[Directive] = []
        # By name, the lines like `module.setting` that no module has claimed yet.
        self.module_settings: dict[str, Directive] = {}
        # Those that a file or flag named although they have no effect, for the log.
        self.inert_named: list[Setting[Any]] = []
        self._values: dict[Setting[Any], Any] = {}
        self._watchers: dict[Setting[Any], list[Callable[[Any], None]]] = {}

    def __getitem__(self, setting: Setting[T]) -> T:
        value: T = self._values.get(setting, setting.default)
        return value

    def rendered(self, setting: Setting[Any]) -> str:
        return setting.render(self[setting])

    def parsed(self, setting: Setting[T], text: str) -> T:
        """The value that `text` would give the setting. Raises `ValueError` with the reason."""
        value = setting.parse(text)
        return value if setting.merge is None else cast(T, setting.merge(self[setting], value))

    def watch(self, setting: Setting[T], apply: Callable[[T], None]) -> None:
        """Call `apply` now and at every change. It may refuse one by raising `ValueError`."""
        self._watchers.setdefault(setting, []).append(apply)
        apply(self[setting])

    def watch_together(self, group: list[Setting[Any]], apply: Callable[[], None]) -> None:
        """Like `watch`, for one thing that is made from several settings."""
        for setting in group:
            self._watchers.setdefault(setting, []).append(lambda _: apply())
        apply()

    def set(self, setting: Setting[T], value: T) -> None:
        self.set_all({setting: value})

    def set_all(self, values: Mapping[Setting[Any], Any]) -> None:
        """All or nothing. Watchers see every new value in place, as a certificate and key need."""
        old = {setting: self[setting] for setting in values}
        self._values.update(values)
        told = []
        try:
            for setting in values:
                told.append(setting)
                self._tell_watchers(setting)
        except ValueError as error:
            self._values.update(old)
            for setting in told:
                try:
                    self._tell_watchers(setting)
                except ValueError:
                    # It refuses the old value too (a file has gone), so it never left it.
                    continue
            raise RefusedValueError(told[-1], str(error)) from None

    def _tell_watchers(self, setting: Setting[Any]) -> None:
        for apply in self._watchers.get(setting, ()):
            apply(self[setting])
