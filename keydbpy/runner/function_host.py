"""A program that calls one of the user's functions for each task that the runner sends it.

It runs in the app's own Python, where keydbpy may not be installed, so it imports nothing of ours.
Its arguments are a socket's number, `module:function` and the most characters in an answer. Each
message is a line of JSON. The first answer says whether the function could be imported.
"""

from __future__ import annotations

import asyncio
import base64
import inspect
import json
import os
import pkgutil
import signal
import socket
import sys
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn


@dataclass(frozen=True)
class Run:
    """The function's argument."""

    queue: str
    job: str
    id: str
    token: str
    due: int
    attempt: int
    payload: bytes

    def json(self) -> Any:
        return json.loads(self.payload)


def main() -> None:
    descriptor, name, limit = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    del sys.argv[1:]
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [os.getcwd(), *(path for path in sys.path if path != here)]
    signal.signal(signal.SIGTERM, _leave)
    os.set_inheritable(descriptor, False)
    channel = socket.socket(fileno=descriptor)
    channel.setblocking(True)

    def answer(ok: bool, text: str = "", final: bool = False) -> None:
        sys.stdout.flush()
        channel.sendall(json.dumps([ok, text[:limit], final]).encode() + b"\n")

    try:
        function = _load(name)
    except Exception as error:
        answer(False, _described(error))
        return
    answer(True)
    for line in channel.makefile("rb"):
        fields = json.loads(line)
        run = Run(**fields | {"payload": base64.b64decode(fields["payload"])})
        try:
            answer(True, _text(_call(function, run)))
        except Exception as error:
            traceback.print_exc()
            answer(False, _described(error), getattr(error, "final", False) is True)


def _load(name: str) -> Callable[[Run], object]:
    function: Callable[[Run], object] = pkgutil.resolve_name(name)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("it is a generator, so a call would do nothing")
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        raise TypeError("it must be a function that takes one argument, the run") from None
    return function


def _call(function: Callable[[Run], object], run: Run) -> object:
    result = function(run)
    return _finish(result) if inspect.isawaitable(result) else result


def _finish(awaitable: Awaitable[object]) -> object:
    future = asyncio.ensure_future(awaitable, loop=_loop())
    try:
        return _loop().run_until_complete(future)
    finally:
        # After SIGTERM, the function gets to run its `finally` blocks.
        if future.cancel():
            _loop().run_until_complete(asyncio.wait([future]))


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for all calls, so that a function may keep its connections."""
    return asyncio.new_event_loop()


def _leave(number: int, frame: object) -> NoReturn:
    sys.exit(128 + number)


def _text(result: object) -> str:
    if isinstance(result, bytes):
        return result.decode(errors="backslashreplace")
    if result is None or isinstance(result, str):
        return result or ""
    try:
        return json.dumps(result, ensure_ascii=False)
    except (TypeError, ValueError):
        return repr(result)


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


if __name__ == "__main__":
    main()
