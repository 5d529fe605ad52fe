"""The entry point: runs one command, and turns each failure into a line and an exit status."""

import io
import os
import sys

import redis

from keydbpy.cli import arguments
from keydbpy.cli.connecting import connect
from keydbpy.cli.failures import CliError, Exit
from keydbpy.cli.output import visible
from keydbpy.cli.remote import Remote

_MOST_LINES = 100


def main(words: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = arguments.parse(sys.argv[1:] if words is None else words)
    try:
        try:
            if "standalone" in options:
                options.standalone(options)
            else:
                with connect(options) as client:
                    options.action(Remote(client), options)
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
    except (redis.ConnectionError, redis.TimeoutError, redis.InvalidResponse) as error:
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


def _fail(message: str, status: Exit) -> int:
    print(f"keydbpy: {visible(message)}", file=sys.stderr)
    return status
