"""The sections of `INFO`. Each feature adds its own fields."""

from collections.abc import Callable, Mapping

Fields = Mapping[str, object]


class Info:
    """Providers run on any worker, with no lock held."""

    def __init__(self) -> None:
        self.providers: dict[str, list[Callable[[], Fields]]] = {}
        # By section: given its fields, more that follow from them.
        self.derivers: dict[str, Callable[[Fields], Fields]] = {}
        # Given the names asked for, the sections that modules write, by their titles.
        self.more_sections: Callable[[set[str]], dict[str, Fields]] = lambda asked: {}
        # Called by CONFIG RESETSTAT.
        self.resetters: list[Callable[[], None]] = []

    def add(self, section: str, provider: Callable[[], Fields]) -> None:
        self.providers.setdefault(section, []).append(provider)

    def fields(self, section: str) -> dict[str, object]:
        merged: dict[str, object] = {}
        for provider in self.providers.get(section, ()):
            merged.update(provider())
        if section in self.derivers:
            merged.update(self.derivers[section](merged))
        return merged
