"""Module code runs in turns, one thread at a time.

A turn that may reach keys also has the script lock. The rest, such as saving a value or giving its
size, are asked for by threads that hold a stripe and so may not wait for that lock.

`_mutex` is held by the thread whose innermost turn is not set aside. It is taken after any stripe
and after the script lock, so a turn is set aside for as long as it waits for a stripe or runs a
command.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from keydbpy.engine.dispatcher import Dispatcher


class Turn:
    def __init__(self, dispatcher: Dispatcher | None, outer: Turn | None) -> None:
        # Its unit has the script lock. None if the turn may not reach keys.
        self.dispatcher: Final = dispatcher
        is_scripts = dispatcher is not None and dispatcher.call.client.kind == "script"
        is_within = outer is not None and outer.dispatcher is dispatcher and outer.is_in_script
        self.is_in_script: Final[bool] = is_scripts or is_within
        # The first API call that could not be carried out, and why.
        self.fault: str | None = None
        self.is_aside = False


_mutex: Final = threading.Lock()
# By thread. Python forgets a module's own thread between its calls, and its locals with it.
_stacks: Final[dict[int, list[Turn]]] = {}


def current() -> Turn | None:
    stack = _stacks.get(threading.get_ident())
    return stack[-1] if stack else None


def is_in_script() -> bool:
    innermost = current()
    return innermost is not None and innermost.is_in_script


def begin(dispatcher: Dispatcher | None) -> Turn:
    if not _has_mutex():
        _mutex.acquire()
    started = Turn(dispatcher, current())
    _stacks.setdefault(threading.get_ident(), []).append(started)
    return started


def end() -> None:
    thread = threading.get_ident()
    _stacks[thread].pop()
    if not _stacks[thread]:
        del _stacks[thread]
    if not _has_mutex():
        _mutex.release()


@contextmanager
def turn(dispatcher: Dispatcher | None = None) -> Iterator[Turn]:
    started = begin(dispatcher)
    try:
        yield started
    finally:
        end()


@contextmanager
def set_aside() -> Iterator[None]:
    innermost = current()
    assert innermost is not None
    innermost.is_aside = True
    _mutex.release()
    try:
        yield
    finally:
        _mutex.acquire()
        innermost.is_aside = False


def _has_mutex() -> bool:
    innermost = current()
    return innermost is not None and not innermost.is_aside
