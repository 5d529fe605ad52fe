"""Writes the reference in docs/configuration.md from the settings' declarations.

Run it with .venv/bin/python.
"""

from pathlib import Path

from keydbpy.config.config import Config

PAGE = Path(__file__).resolve().parent.parent / "docs" / "configuration.md"
MARK = "<!-- tools/settings_list.py writes the rest of this page. -->\n"
# The declared default depends on the machine.
DEFAULTS = {"server-threads": "by cores"}


def row(setting):
    default = setting.render(setting.default)
    default = DEFAULTS.get(setting.name) or (f"`{default}`" if default else "")
    change = "no" if not setting.mutable else "protected" if setting.protected else "yes"
    about = setting.about.replace("|", "\\|")
    return f"| {names(setting)} | {default} | {change} | {about} |\n"


def names(setting):
    return ", ".join(f"`{name}`" for name in (setting.name, *setting.aliases))


def render():
    settings = sorted(set(Config().settings.values()), key=lambda setting: setting.name)
    by_reason = {}
    for setting in settings:
        if setting.inert:
            by_reason.setdefault(setting.about, []).append(names(setting))
    return "".join(
        [
            PAGE.read_text().partition(MARK)[0] + MARK,
            "\n## Reference\n\n| Setting | Default | `CONFIG SET` | Meaning |\n|---|---|---|---|\n",
            *(row(setting) for setting in settings if not setting.inert),
            "\n## Settings with no effect\n\n| Why | Settings |\n|---|---|\n",
            *(f"| {why} | {', '.join(group)} |\n" for why, group in sorted(by_reason.items())),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(render())
