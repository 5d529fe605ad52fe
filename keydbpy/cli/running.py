"""`keydbpy runner`."""

import asyncio
import gc
import logging
from argparse import Namespace
from contextlib import AsyncExitStack, closing
from typing import Any

from keydbpy.cli import connecting, runnerfile
from keydbpy.cli.failures import CliError, Mistakes
from keydbpy.cli.output import visible
from keydbpy.runner.children import Guard
from keydbpy.runner.link import Link
from keydbpy.runner.serving import Runner
from keydbpy.runner.task import CannotStartError


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return visible(super().formatMessage(record))


def run(options: Namespace) -> None:
    if options.json:
        raise CliError("the runner writes a log, not JSON")
    with closing(Guard()) as guard:
        file = runnerfile.read(options.file, guard)
        settings = _settings(file, options)
        lines = logging.StreamHandler()
        lines.setFormatter(_OneLine("%(asctime)s %(message)s"))
        logging.basicConfig(level="WARNING" if options.quiet else "INFO", handlers=[lines])
        asyncio.run(_serve(file, settings, options))


def _settings(file: runnerfile.RunnerFile, options: Namespace) -> dict[str, Any]:
    mistakes = Mistakes()
    with mistakes.at(f"{options.file}: [server]" if file.connection else ""):
        settings = connecting.settings_from(Namespace(**file.connection | vars(options)))
        if file.sentinels and "path" in settings:
            raise ValueError("sentinels do not go with a Unix socket")
    mistakes.raise_any()
    return settings


async def _serve(file: runnerfile.RunnerFile, settings: dict[str, Any], options: Namespace) -> None:
    try:
        link = Link(settings, file.sentinels)
    except (TypeError, ValueError) as error:
        raise CliError(f"cannot connect with these options: {error}") from None
    async with AsyncExitStack() as stack:
        mistakes = Mistakes()
        for queue in file.queues:
            try:
                await stack.enter_async_context(queue.handler.opened())
            except CannotStartError as error:
                mistakes.add(f"{options.file}: queue '{queue.name}': {error}")
        mistakes.raise_any()
        if options.check:
            print(f"{visible(str(options.file))}: {len(file.queues)} queue(s), no mistakes")
            return
        await stack.enter_async_context(link.opened())
        # Without the GIL every collection is a full one, and would walk all that was imported.
        gc.freeze()
        stack.callback(gc.unfreeze)
        await Runner(link, file.queues).serve()
