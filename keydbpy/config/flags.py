"""Reads Redis-style flags: `--name word [word ...]`."""

from keydbpy.config.config import Config, ConfigError


def apply_flags(config: Config, arguments: list[str]) -> None:
    groups: list[list[str]] = []
    for argument in arguments:
        if argument.startswith("--"):
            groups.append([argument[2:]])
        elif groups:
            groups[-1].append(argument)
        else:
            raise ConfigError(f"expected a flag such as --port, not {argument!r}")
    for name, *words in groups:
        setting = config.settings.get(name.lower())
        if setting is None:
            raise ConfigError(f"unknown flag {'--' + name!r}")
        if len(words) != 1 and not (setting.many_words and words):
            raise ConfigError(f"--{name} takes one value")
        try:
            config.set(setting, setting.parse(" ".join(words)))
        except ValueError as error:
            raise ConfigError(f"--{name}: {error}") from None
