"""Gives each command the parts of the server that its declaration says it `uses`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

from keydbpy.engine.command import DECLARED, Command


class Wiring:
    """Filled in while a server is put together. Handlers never see it."""

    def __init__(self) -> None:
        self._makers: Final[dict[type, Callable[[Any], object]]] = {}

    def supply(self, *parts: object) -> None:
        for part in parts:
            self._makers[type(part)] = partial(_same_for_all, part)

    def supply_each(self, kind: type, part_for: Callable[[Any], object]) -> None:
        """For a part that each thread has to itself. `part_for` is given the dispatcher."""
        self._makers[kind] = part_for

    def bind(
        self, function: Callable[..., Any], command: Command, dispatcher: object
    ) -> Callable[..., Any]:
        """One of a command's functions, with the parts as its first arguments."""
        parts = [self._makers[kind](dispatcher) for kind in command.uses]
        return partial(function, *parts) if parts else function

    def check(self) -> None:
        """For a whole server."""
        for command in DECLARED.values():
            for kind in command.uses:
                if kind not in self._makers:
                    raise RuntimeError(f"nothing supplies the {kind.__name__} of {command.name}")


def _same_for_all(part: object, dispatcher: object) -> object:
    return part
