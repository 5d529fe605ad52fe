"""The entry point: runs one command, and turns each failure into a line and an exit status."""

import io
import os
import sys
from argparse import Namespace
from contextlib import closing

import redis

from keydbpy.cli import arguments
from keydbpy.cli.clustered import ClusterRemote, remote_for
from keydbpy.cli.connecting import connect, settings_from
from keydbpy.cli.failures import CliError, Exit
from keydbpy.cli.nodes import NO_ANSWER
from keydbpy.cli.output import visible

_MOST_LINES = 100
# Twice the default `cluster-node-timeout`.
_FAILOVER_SECONDS = 30


def main(words: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = arguments.parse(sys.argv[1:] if words is None else words)
    try:
        try:
            if "standalone" in options:
                options.standalone(options)
            else:
                _act(options)
        finally:
            sys.stdout.flush()
    except CliError as error:
        for line in error.lines[:_MOST_LINES]:
            _fail(line, error.status)
        if len(error.lines) > _MOST_LINES:
            _fail(f"... and {len(error.lines) - _MOST_LINES} more", error.status)
        return error.status
    except redis.AuthenticationError as error:
        return _fail(f"cannot log in: {error} (see -a and --user)", Exit.UNREACHABLE)
    except NO_ANSWER as error:
        return _fail(str(error), Exit.UNREACHABLE)
    except redis.RedisError as error:
        if str(error).startswith("unknown command 'JOB'"):
            return _fail("this server has no JOB command; is it keydbpy?", Exit.REFUSED)
        return _fail(str(error), Exit.REFUSED)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail(f"cannot write the output: {error.strerror}", Exit.REFUSED)
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    return 0


def _act(options: Namespace) -> None:
    with (
        connect(options) as client,
        closing(remote_for(client, settings_from(options), [])) as remote,
    ):
        if isinstance(remote, ClusterRemote):
            remote.nodes.patience, remote.nodes.on_wait = _FAILOVER_SECONDS, _say_waiting
        try:
            options.action(remote, options)
        finally:
            sys.stdout.flush()
            for cause in remote.gaps.values():
                _fail(f"{cause.removesuffix('.')}; its jobs are left out", Exit.UNREACHABLE)
        if remote.gaps:
            raise CliError([], Exit.UNREACHABLE)


def _say_waiting(cause: Exception) -> None:
    print(f"keydbpy: waiting up to {_FAILOVER_SECONDS}s: {visible(str(cause))}", file=sys.stderr)


def _fail(message: str, status: Exit) -> int:
    print(f"keydbpy: {visible(message)}", file=sys.stderr)
    return status
