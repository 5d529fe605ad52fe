"""The text of `--help`."""

import textwrap

from keydbpy.config.config import Config

_INTRODUCTION = """\
Usage: keydbpy-server [FILE] [--setting value ...] [-]
       keydbpy-server --help | --version

FILE is in the syntax of redis.conf and keydb.conf. With -, more lines come from
standard input. Flags override both.

  keydbpy-server --port 7777 --dir /var/lib/keydbpy
  keydbpy-server /etc/keydbpy.conf --loglevel verbose

Settings, with their defaults:"""


def usage(config: Config) -> str:
    lines = [_INTRODUCTION]
    for name, setting in sorted(config.settings.items()):
        if name == setting.name and not setting.inert:
            default = setting.render(setting.default) or '""'
            lines.append(f"  --{name} {default}")
            lines += textwrap.wrap(
                setting.about, 80, initial_indent=" " * 6, subsequent_indent=" " * 6
            )
    return "\n".join(lines)
